package fn

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

func state(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("state", "Read and change the keyed state of functions",
		getKey(f), setKey(f), deleteKey(f), listKeys(f), listKeyspaces(f), purgeKeyspace(f))
}

// withClient makes a command's RunE.
func withClient(f *cmdutil.Factory, run func(context.Context, *api.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), client)
	}
}

// keyFlags adds the function's name and --key. What it returns is complete once the command runs.
func keyFlags(f *cmdutil.Factory, cmd *cobra.Command, run func(context.Context, *api.Client) error) *api.StateKey {
	key := &api.StateKey{}
	f.Existing(cmd, api.KindFunction, &key.Function.Name)
	cmd.Flags().StringVar(&key.Key, "key", "", "The key")
	cmdutil.Require(cmd, "key")
	cmd.RunE = withClient(f, func(ctx context.Context, client *api.Client) error {
		// A script whose variable is unset must not write without its condition.
		if cmd.Flags().Changed("if-version") && key.IfVersion == "" {
			return cmdutil.Usagef("--if-version needs a number")
		}
		key.Function.Namespace = f.Namespace()
		return run(ctx, client)
	})
	return key
}

func getKey(f *cmdutil.Factory) *cobra.Command {
	var key *api.StateKey
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Print a key's value, and its version on standard error",
		Example: "fission fn state get cart --key greeting",
	}
	key = keyFlags(f, cmd, func(ctx context.Context, client *api.Client) error {
		found, err := client.GetState(ctx, *key)
		if err != nil {
			return err
		}
		if format.Structured() {
			return format.Encode(f.IO, found)
		}
		f.IO.Notef("version: %d", found.Version)
		return f.IO.Copy(bytes.NewReader(found.Value))
	})
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func setKey(f *cmdutil.Factory) *cobra.Command {
	var key *api.StateKey
	var text string
	var fromInput bool
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Write a key", Example: "fission fn state set cart --key greeting --value hello --ttl 1h",
	}
	key = keyFlags(f, cmd, func(ctx context.Context, client *api.Client) error {
		value := io.Reader(strings.NewReader(text))
		if fromInput {
			value = io.NopCloser(f.IO.In)
		}
		if err := client.SetState(ctx, *key, value); err != nil {
			return err
		}
		f.IO.Linef("key set")
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&text, "value", "", "The value")
	flags.BoolVar(&fromInput, "stdin", false, "Read the value from standard input")
	cmd.MarkFlagsOneRequired("value", "stdin")
	cmd.MarkFlagsMutuallyExclusive("value", "stdin")
	flags.StringVar(&key.TTL, "ttl", "", "The `duration` after which it expires, or 0 for never (default: the function's)")
	flags.StringVar(&key.IfVersion, "if-version", "", "Write only if the key is at this `version`; 0 if it does not exist")
	return cmd
}

func deleteKey(f *cmdutil.Factory) *cobra.Command {
	var key *api.StateKey
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a key",
		Example: "fission fn state delete cart --key greeting",
	}
	key = keyFlags(f, cmd, func(ctx context.Context, client *api.Client) error {
		if err := client.DeleteState(ctx, *key); err != nil {
			return err
		}
		f.IO.Linef("key deleted")
		return nil
	})
	cmd.Flags().StringVar(&key.IfVersion, "if-version", "", "Delete only if the key is at this `version`")
	return cmd
}

func listKeys(f *cmdutil.Factory) *cobra.Command {
	var name, prefix string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "list NAME", Aliases: []string{"ls"}, Short: "List a function's keys",
		Example: "fission fn state list cart --prefix user:",
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmd.Flags().StringVar(&prefix, "prefix", "", "Only the keys that begin with this")
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = withClient(f, func(ctx context.Context, client *api.Client) error {
		keys := []string{}
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := client.ListState(ctx, api.Reference{Namespace: f.Namespace(), Name: name}, prefix, cursor)
			if err != nil {
				return err
			}
			keys, cursor = append(keys, page.Keys...), page.Cursor
		}
		if format.Structured() {
			return format.Encode(f.IO, keys)
		}
		for _, key := range keys {
			f.IO.Text(key)
		}
		if len(keys) == 0 {
			f.IO.Notef("no keys")
		}
		return nil
	})
	return cmd
}

func listKeyspaces(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "keyspaces", Short: "List the keyspaces that have keys, with their sizes and functions",
		Example: "fission fn state keyspaces -A",
	}
	namespace := f.NamespacesFlag(cmd)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = withClient(f, func(ctx context.Context, client *api.Client) error {
		found, err := client.ListKeyspaces(ctx, namespace())
		if err != nil {
			return err
		}
		return cmdutil.Print(f.IO, format, []view.Column[api.Keyspace]{
			{Header: "NAME", Value: func(k api.Keyspace) string { return k.Name }},
			{Header: "NAMESPACE", Value: func(k api.Keyspace) string { return k.Namespace }},
			{Header: "KEYS", Value: func(k api.Keyspace) string { return strconv.Itoa(k.Keys) }},
			{Header: "SIZE", Value: func(k api.Keyspace) string { return term.Size(k.Bytes) }},
			{Header: "FUNCTIONS", Value: func(k api.Keyspace) string { return cmp.Or(strings.Join(k.Functions, ","), "none") }},
		}, found)
	})
	return cmd
}

func purgeKeyspace(f *cmdutil.Factory) *cobra.Command {
	var name string
	var ignoreNotFound bool
	cmd := &cobra.Command{
		Use: "purge", Short: "Delete a keyspace that no function has, for good",
		Example: "fission fn state purge --keyspace old-carts --ignorenotfound",
	}
	cmd.Flags().StringVar(&name, "keyspace", "", "The keyspace's `name`")
	cmdutil.Require(cmd, "keyspace")
	cmd.Flags().BoolVar(&ignoreNotFound, "ignorenotfound", false, "Succeed if it does not exist")
	cmd.RunE = withClient(f, func(ctx context.Context, client *api.Client) error {
		switch keys, err := client.PurgeKeyspace(ctx, api.Reference{Namespace: f.Namespace(), Name: name}); {
		case err == nil:
			f.IO.Linef("keyspace '%s' purged, with %s", name, view.Plural(keys, "key"))
		case !apierrors.IsNotFound(err) || !ignoreNotFound:
			return err
		}
		return nil
	})
	return cmd
}

// Package user holds the commands by which a team shares an installation: user, login, logout and history.
package user

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission user".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("user users", "Manage who may use the installation", add(f), list(f), remove(f))
}

type addOptions struct {
	*cmdutil.Factory
	user     api.User
	lifetime time.Duration
	format   cmdutil.Format
}

func add(f *cmdutil.Factory) *cobra.Command {
	o := &addOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create"},
		Short:   "Add a user, and print its token",
		Long: `Add a user, and print its token. That is shown only now: the installation keeps a digest of it.

A viewer reads all in its namespaces but secret values. A deployer also changes and calls what is there.
An admin may do anything. Without --allow, a viewer gets all namespaces, and a deployer the current one.`,
		Example: `fission user add ci --role deployer --allow shop --allow 'shop-*' --expires 90d
fission user add support --role viewer -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmdutil.Named(cmd, &o.user.Name)
	cmdutil.Choice(cmd, &o.user.Role, "role", "", "What the user may do", api.Viewer, api.Deployer, api.Admin)
	cmdutil.Require(cmd, "role")
	cmd.Flags().StringSliceVar(&o.user.Allow, "allow", nil,
		"A `namespace` of the user's; a final * stands for any ending (repeatable)")
	cmd.Flags().Func("expires", "How long the token works, as a `duration` such as 12h or 90d (default: for ever)",
		func(text string) (err error) {
			o.lifetime, err = parseLifetime(text)
			return err
		})
	cmdutil.OutputFlag(cmd, &o.format)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// An unset variable in a script must not lead to the default.
		if cmd.Flags().Changed("allow") && len(o.user.Allow) == 0 {
			return cmdutil.Usagef("--allow needs a namespace")
		}
		return nil
	}
	return cmd
}

func parseLifetime(text string) (time.Duration, error) {
	lifetime, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		lifetime = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || lifetime <= 0 {
		return 0, errors.New("write a time above zero, such as 30m, 12h or 90d")
	}
	return lifetime, nil
}

func (o *addOptions) run(ctx context.Context) error {
	if o.user.Allow == nil {
		o.user.Allow = map[api.Role][]string{api.Viewer: {"*"}, api.Deployer: {o.Namespace()}}[o.user.Role]
	}
	if err := o.user.Validate(); err != nil {
		return cmdutil.Usagef("%w", err)
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	info, err := client.Info(ctx)
	if err != nil {
		return err
	}
	added, err := client.AddUser(ctx, o.user, o.lifetime)
	if err != nil {
		return err
	}
	server := cmp.Or(info.Settings.APIURL, client.URL)
	o.warn(info, server)
	if o.format.Structured() {
		return o.format.Encode(o.IO, struct {
			api.NewUser
			Server string `json:"server"`
		}{added, server})
	}
	o.IO.Notef("User %s is %s. Its token is shown only now:", added.Name, added.Scope())
	o.IO.Linef("%s", added.Token)
	o.IO.Notef("Use it with: fission login %s\nIn CI, set FISSION_URL=%[1]s and FISSION_TOKEN.", server)
	return nil
}

// warn tells what keeps the user from working, or from staying in its namespaces.
func (o *addOptions) warn(info api.ServerInfo, server string) {
	if server == kube.ControllerURL {
		o.IO.Warnf("only pods reach %s; give the API an address with: fission install --https --api-host HOST", server)
	}
	if o.user.Role == api.Deployer && info.Backend == "embedded" && !info.Confinement.Confined() {
		o.IO.Warnf("this server cannot confine functions, so only admins may deploy; for the cause, run: fission doctor")
	}
	if o.user.Role != api.Admin && info.Settings.Exposure.FunctionURLs {
		o.IO.Warnf("every program on the server's machine, functions too, can call the unprotected functions of " +
			"all namespaces; close that with: fission up --routes-only")
	}
}

func list(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the users", Example: "fission user list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.Client(cmd.Context())
			if err != nil {
				return err
			}
			users, err := client.ListUsers(cmd.Context())
			if err != nil {
				return err
			}
			return cmdutil.Print(f.IO, format, []view.Column[api.User]{
				{Header: "NAME", Value: func(u api.User) string { return u.Name }},
				{Header: "ROLE", Value: func(u api.User) string { return string(u.Role) }},
				{Header: "NAMESPACES", Value: func(u api.User) string { return cmp.Or(strings.Join(u.Allow, ","), "*") }},
				{Header: "CREATED", Value: func(u api.User) string { return f.IO.When(u.Created, f.Now()) }},
				{Header: "EXPIRES", Value: func(u api.User) string { return expiry(u, f.Now()) }},
			}, users)
		},
	}
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func expiry(user api.User, now time.Time) string {
	switch {
	case user.Expires.IsZero():
		return "never"
	case user.Expired(now):
		return "expired"
	}
	return user.Expires.Format(time.RFC3339)
}

func remove(f *cmdutil.Factory) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"delete", "rm"},
		Short:   "Remove a user, and end what it is doing",
		Long:    "Remove a user. Its token stops working at once, also in open streams. What it has deployed stays.",
		Example: "fission user remove ci",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.Client(cmd.Context())
			if err != nil {
				return err
			}
			if err := client.RemoveUser(cmd.Context(), name); err != nil {
				return err
			}
			f.IO.Linef("user '%s' removed", name)
			return nil
		},
	}
	cmdutil.Named(cmd, &name)
	return cmd
}

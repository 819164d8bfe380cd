// Package secret holds the commands for Secrets and ConfigMaps.
package secret

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type values = map[string][]byte

// kind is what differs between a Secret and a ConfigMap.
type kind[T api.Object] struct {
	*cmdutil.Factory
	kind api.Kind
	// sample is a name, and pair a key with its value, for the examples.
	sample, pair string
	read         func(T) values
	write        func(T, values)
}

// Secret is "fission secret".
func Secret(f *cmdutil.Factory) *cobra.Command {
	return kind[*corev1.Secret]{
		Factory: f, kind: api.KindSecret, sample: "database", pair: "password=swordfish",
		read:  func(secret *corev1.Secret) values { return secret.Data },
		write: func(secret *corev1.Secret, data values) { secret.Data = data },
	}.command("secret", "Manage secrets, which functions read as files or variables")
}

// ConfigMap is "fission configmap".
func ConfigMap(f *cmdutil.Factory) *cobra.Command {
	return kind[*corev1.ConfigMap]{
		Factory: f, kind: api.KindConfigMap, sample: "settings",
		pair: "colour=green", read: readConfigMap, write: writeConfigMap,
	}.command("configmap cm", "Manage configmaps, which functions read as files or variables")
}

func readConfigMap(config *corev1.ConfigMap) values {
	data := values{}
	maps.Copy(data, config.BinaryData)
	for key, value := range config.Data {
		data[key] = []byte(value)
	}
	return data
}

func writeConfigMap(config *corev1.ConfigMap, data values) {
	config.Data, config.BinaryData = map[string]string{}, values{}
	for key, value := range data {
		if utf8.Valid(value) {
			config.Data[key] = string(value)
		} else {
			config.BinaryData[key] = value
		}
	}
}

func (k kind[T]) command(names, summary string) *cobra.Command {
	resource := cmdutil.Resource[T]{Command: k.kind.Noun(), Sample: k.sample, Columns: []view.Column[T]{
		view.NameColumn[T](),
		{Header: "KEYS", Value: func(obj T) string { return strings.Join(slices.Sorted(maps.Keys(k.read(obj))), ",") }},
		view.NamespaceColumn[T](),
	}}
	if k.kind == api.KindSecret {
		resource.Force = "Delete it although it is in use; what needs it stops working"
	}
	return cmdutil.Group(names, summary, k.create(), k.update(),
		k.get(), resource.List(k.Factory), resource.Delete(k.Factory))
}

func (k kind[T]) create() *cobra.Command {
	var name string
	var from sources
	noun := k.kind.Noun()
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a " + noun,
		Long:    fmt.Sprintf("Create a %s. A function that is given it with --%[1]s finds a file for each key.", noun),
		Example: fmt.Sprintf("fission %s create %s --from-literal %s", noun, k.sample, k.pair),
		RunE: func(cmd *cobra.Command, _ []string) error {
			data, err := from.read()
			if err != nil {
				return err
			}
			obj := k.kind.New().(T)
			obj.SetName(name)
			k.write(obj, data)
			to, err := plan.Cluster(cmd.Context(), k.Session)
			if err != nil {
				return err
			}
			return to.Write(cmd.Context(), plan.Creating(obj, fmt.Sprintf("%s '%s' created", noun, name)))
		},
	}
	cmdutil.Named(cmd, &name)
	from.addFlags(cmd.Flags())
	for _, flag := range []string{"spec", "dry"} {
		cmdutil.RefuseFlag(cmd.Flags(), flag, "specs hold no "+noun+"s, only the names of those that functions read")
	}
	return cmd
}

func (k kind[T]) update() *cobra.Command {
	var name string
	var from sources
	var removed []string
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   fmt.Sprintf("Set or remove keys of a %s, and restart the functions that read it", k.kind.Noun()),
		Example: fmt.Sprintf("fission %s update %s --from-env-file .env", k.kind.Noun(), k.sample),
		RunE:    func(cmd *cobra.Command, _ []string) error { return k.change(cmd.Context(), name, &from, removed) },
	}
	k.Existing(cmd, k.kind, &name)
	from.addFlags(cmd.Flags())
	cmd.Flags().StringArrayVar(&removed, "remove", nil, "A `key` to remove; repeat for more")
	return cmd
}

func (k kind[T]) change(ctx context.Context, name string, from *sources, removed []string) error {
	given, err := from.read()
	if err != nil {
		return err
	}
	if len(given)+len(removed) == 0 {
		return cmdutil.Usagef("say what to change: --from-literal, --from-file, --from-env-file or --remove")
	}
	_, err = cmdutil.Modify(ctx, k.Factory, name, func(obj T) error {
		data := values{}
		maps.Copy(data, k.read(obj))
		for _, key := range removed {
			if _, found := data[key]; !found {
				return fmt.Errorf("%s %q has no key %q.%s", k.kind.Noun(), name,
					key, cmdutil.DidYouMean(key, slices.Sorted(maps.Keys(data))))
			}
			delete(data, key)
		}
		maps.Copy(data, given)
		k.write(obj, data)
		return nil
	})
	if err == nil {
		k.IO.Linef("%s '%s' updated", k.kind.Noun(), name)
	}
	return err
}

func (k kind[T]) get() *cobra.Command {
	var name string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "get NAME",
		Short:   fmt.Sprintf("Show a %s's keys, or with -o yaml its whole content", k.kind.Noun()),
		Example: fmt.Sprintf("fission %s get %s", k.kind.Noun(), k.sample),
		RunE: func(cmd *cobra.Command, _ []string) error {
			obj, err := cmdutil.Get[T](cmd.Context(), k.Factory, name)
			if err != nil {
				return err
			}
			if format.Structured() {
				return format.Encode(k.IO, obj)
			}
			data := k.read(obj)
			columns := []view.Column[string]{
				{Header: "KEY", Value: func(key string) string { return key }},
				{Header: "SIZE", Value: func(key string) string { return term.Size(int64(len(data[key]))) }},
			}
			if k.kind == api.KindConfigMap {
				columns = append(columns, view.Column[string]{Header: "VALUE", Value: func(key string) string {
					return preview(data[key])
				}})
			}
			return cmdutil.Print(k.IO, format, columns, slices.Sorted(maps.Keys(data)))
		},
	}
	k.Existing(cmd, k.kind, &name)
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func preview(value []byte) string {
	const longest = 60
	if utf8.RuneCount(value) > longest {
		return fmt.Sprintf("%.*s…", longest, value)
	}
	return string(value)
}

package pkg

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/env"
	"fission.local/fission/pkg/server/api"
)

type writeOptions struct {
	*command.Factory
	name, environment string
	code              Code
	force             bool
}

func create(f *command.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "create [NAME]",
		Short:   "Create a package, and build it if it has source",
		Example: "fission pkg create tools --env node --deploy app\nfission pkg create api --src app",
	}
	command.OptionallyNamed(cmd, &o.name)
	o.addFlags(cmd)
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !o.code.HasFiles() {
			return command.Usagef("give the code with --code, --deploy or --src")
		}
		to, err := destination(cmd.Context())
		if err := cmp.Or(o.code.Check(), err); err != nil {
			return err
		}
		return o.create(cmd.Context(), to)
	}
	return cmd
}

func (o *writeOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.environment, "env", "", "The environment that builds and runs it (default: by its language)")
	o.CompleteFlag(cmd, "env", api.KindEnvironment)
	o.code.AddFlags(cmd.Flags())
}

func (o *writeOptions) create(ctx context.Context, to command.Destination) error {
	environment, creations, err := env.Choose(ctx, to, o.Namespace(), o.environment, o.code.Main())
	if apierrors.IsNotFound(err) && o.code.NoWait {
		environment, err = env.New(o.environment, ""), nil // The build waits for it, and the server warns.
	}
	if err != nil {
		return err
	}
	change, err := o.code.Prepare(ctx, to, environment)
	if err != nil {
		return err
	}
	p := &api.Package{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(o.name, nameAfter(o.code.Main().Include[0]))}}
	if _, err := change.Apply(p); err != nil {
		return err
	}
	creations = append(creations, command.Creation{Object: p, Done: fmt.Sprintf("Package '%s' created", p.Name)})
	if err := to.Create(ctx, creations...); err != nil || !to.Live() {
		return err
	}
	return o.code.Await(ctx, o.Factory, p)
}

func nameAfter(file string) string {
	file, _, _ = strings.Cut(file, "?")
	return fmt.Sprintf("%.58s-%s", command.Label(filepath.Base(file), "package"), rand.String(4))
}

func update(f *command.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a package, and with it the functions that use it",
		Example: "fission pkg update tools --deploy app",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !o.code.Given() && o.environment == "" {
				return command.Usagef("say what to change: --code, --deploy, --src, --buildcmd or --env")
			}
			to, err := f.Cluster(cmd.Context())
			if err := cmp.Or(o.code.Check(), err); err != nil {
				return err
			}
			return o.update(cmd.Context(), to)
		},
	}
	f.Existing(cmd, api.KindPackage, &o.name)
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.force, "force", "f", false, "Change it although several functions use it")
	return cmd
}

func (o *writeOptions) update(ctx context.Context, to command.Destination) error {
	p, err := command.Get[*api.Package](ctx, o.Factory, o.name)
	if err != nil {
		return err
	}
	functions, err := command.Using[*api.Function](ctx, o.Factory, p)
	if err != nil {
		return err
	}
	if len(functions) > 1 && !o.force {
		return fmt.Errorf("package %q is used by %d functions, such as %q and %q\nTo change them all, add --force",
			o.name, len(functions), functions[0].Name, functions[1].Name)
	}
	change, err := o.code.PrepareUpdate(ctx, to, o.Namespace(), o.environment, p)
	if err != nil {
		return err
	}
	p, err = command.Modify(ctx, o.Factory, o.name, func(p *api.Package) error {
		_, err := change.Apply(p)
		return err
	})
	if err == nil && o.environment != "" {
		err = moveFunctions(ctx, to, functions, p.Spec.Environment)
	}
	if err != nil {
		return err
	}
	o.IO.Linef("Package '%s' updated", o.name)
	return o.code.Await(ctx, o.Factory, p)
}

func moveFunctions(ctx context.Context, to command.Destination, functions []*api.Function, environment api.Reference) error {
	for _, fn := range functions {
		err := to.Modify(ctx, api.KindFunction, fn.Namespace, fn.Name, func(obj api.Object) error {
			obj.(*api.Function).Spec.Environment = environment
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

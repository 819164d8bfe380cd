// Package dev holds "fission dev", which deploys each save and shows requests and logs.
package dev

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/local"
)

// project is what is being worked on.
type project interface {
	// prepare is called once the cluster runs.
	prepare(ctx context.Context) error
	// load is as watch.Loop wants it.
	load(ctx context.Context) (*specdir.Directory, error)
}

type options struct {
	*command.Factory
	flags   *pflag.FlagSet
	loose   looseCode
	reach   plan.Options
	cluster func() local.UpOptions
}

// Command is "fission dev".
func Command(f *command.Factory) *cobra.Command {
	o := &options{Factory: f, loose: looseCode{Factory: f}}
	cmd := &cobra.Command{
		Use:   "dev [PATH]",
		Short: "Deploy on each save, and show requests and logs",
		Long: `Deploy a file, a folder or a project with specs, and again on each save. The local cluster
is started if need be. A save that does not load shows its error, and the last good code
goes on serving.`,
		Example: "fission dev\nfission dev hello.js --url /greet",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), append(args, ".")[0])
		},
	}
	o.flags = cmd.Flags()
	o.cluster = command.UpFlags(cmd)
	o.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "driver" && flag.Name != "port" })
	o.flags.StringVar(&o.loose.name, "name", "", "Without specs: the function's name (default: that of PATH)")
	o.flags.StringVar(&o.loose.environment.Name, "env", "", "Without specs: its environment (default: by its language)")
	o.flags.StringVar(&o.loose.entrypoint, "entrypoint", "", "Without specs: its entrypoint")
	command.Alias(o.flags, "entrypoint", "entry")
	o.flags.StringVar(&o.loose.url, "url", "",
		"Without specs: the `path` that it serves, with all below it (default /NAME)")
	o.flags.BoolVar(&o.reach.Delete, "delete", false, "With specs: also delete what is no longer in them")
	o.flags.BoolVar(&o.reach.AllowConflicts, "allowconflicts", false,
		"With specs: take over objects of the same name that they did not make")
	return cmd
}

func (o *options) run(ctx context.Context, path string) error {
	project, err := o.find(path)
	if err != nil {
		return err
	}
	s := &session{Factory: o.Factory, project: project, reach: o.reach}
	if err := o.reachCluster(ctx, s); err != nil {
		return err
	}
	if err := project.prepare(ctx); err != nil {
		return err
	}
	if err := s.run(ctx); err != nil {
		return err
	}
	if len(s.endpoints()) > 0 {
		o.IO.Notef("\nStopped watching. What was deployed goes on serving.")
	}
	return nil
}

func (o *options) find(path string) (project, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w\nName a file or a folder, or start a project with: fission new NAME", err)
	}
	for _, specs := range []string{filepath.Join(path, specdir.DefaultPath), path} {
		if info.IsDir() && specdir.Exists(specs) {
			return specProject{o.Factory, specs},
				o.refuse("the specs in "+specs+" say what to deploy", "name", "env", "entrypoint", "url")
		}
	}
	if err := o.refuse(path+" has no specs", "delete", "allowconflicts"); err != nil {
		return nil, err
	}
	o.reach.AllowConflicts = o.loose.name != ""
	return &o.loose, o.loose.open(path, info.IsDir())
}

func (o *options) refuse(reason string, flags ...string) error {
	if given := command.Changed(o.flags, flags...); len(given) > 0 {
		return command.Usagef("--%s would have no effect: %s", strings.Join(given, " and --"), reason)
	}
	return nil
}

// reachCluster starts the local cluster, unless commands reach one that is as the flags ask.
func (o *options) reachCluster(ctx context.Context, s *session) error {
	client, err := o.Client(ctx)
	var status local.Status
	if err == nil && client.URL != strings.TrimSuffix(o.Server, "/") {
		status, err = o.Home.Status(ctx)
	}
	wanted := o.cluster()
	suits := slices.Contains([]local.Driver{local.Auto, status.Driver}, wanted.Driver) &&
		(wanted.Port == nil || *wanted.Port == 0 || strings.HasSuffix(status.RouterURL, fmt.Sprint(":", *wanted.Port)))
	if o.Home.KubeContext == "" && (err != nil || status.Driver != "" && !suits) {
		if status, err = o.Home.Up(ctx, wanted, o.IO); err == nil {
			client, err = o.Reconnect(ctx)
		}
	}
	if err != nil {
		return err
	}
	info, err := client.Info(ctx)
	s.began, s.routerURL = info.Time, status.RouterURL
	s.local = cmp.Or(status.Driver, local.Installed) != local.Installed
	return err
}

// specProject is a spec directory.
type specProject struct {
	*command.Factory
	path string
}

func (specProject) prepare(context.Context) error { return nil }

func (p specProject) load(context.Context) (*specdir.Directory, error) {
	return specdir.Load(specdir.Options{Path: p.path, Namespace: p.Namespace()}, true)
}

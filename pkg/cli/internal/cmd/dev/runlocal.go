package dev

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// localRun is one run of "fission function run-local".
type localRun struct {
	*cmdutil.Factory
	flags   *pflag.FlagSet
	cluster func() local.UpOptions
	app     func() *project.App
	request cmdflags.RequestFlags

	path, image, envFile           string
	variables, secrets, configMaps []string
	build, watch, keep             bool
	debugPort                      uint16
}

func (o *localRun) run(ctx context.Context, args []string) error {
	if o.watch = o.watch || o.debugPort != 0; o.watch {
		if err := cmdutil.Refuse(o.flags, "with --watch or --debug-port, no call is made", o.request.Names()...); err != nil {
			return err
		}
	}
	app, err := o.openApp(args)
	request, requestErr := o.request.Request(o.IO.In)
	if err := cmp.Or(err, requestErr); err != nil {
		return err
	}
	// A name of its own keeps the run from replacing a function that is deployed, or that of another run.
	app.Name = fmt.Sprintf("%.40s-local-%s", app.Name, rand.String(5))
	s := &session{Factory: o.Factory, load: app.Load, chosenDebugPort: int(o.debugPort)}
	if s.began, s.router, err = o.reachLocalCluster(ctx); err != nil {
		return err
	}
	app.Router = s.router
	if err := prepare(ctx, o.Factory, app); err != nil {
		return err
	}
	defer o.finish(ctx, s, app.Name)
	if !o.watch {
		return o.callOnce(ctx, s, app.Name, request)
	}
	if o.debugPort != 0 {
		if err := s.checkDebugging(ctx); err != nil {
			return err
		}
		s.debugPorts = map[api.Key]*debugPort{}
		defer s.disableDebugging(ctx)
	}
	return s.run(ctx)
}

// reachLocalCluster uses the home's own cluster, although other commands may go to one in production.
func (o *localRun) reachLocalCluster(ctx context.Context) (time.Time, project.Router, error) {
	if err := cmdutil.Refuse(o.flags, "the code runs on the local cluster", "server", "kube-context"); err != nil {
		return time.Time{}, project.Router{}, err
	}
	o.UseHome()
	o.Server, o.Home.KubeContext = "", ""
	if status, _ := o.Home.Status(ctx); status.Driver != local.Embedded && status.Driver != local.Kind {
		if _, err := o.Home.Up(ctx, o.cluster(), o.IO); err != nil {
			return time.Time{}, project.Router{}, err
		}
	}
	return project.ReachCluster(ctx, o.Session, o.cluster())
}

func (o *localRun) callOnce(ctx context.Context, s *session, name string, request api.Call) error {
	directory, err := s.load(ctx)
	defer directory.Close() //nolint:staticcheck // A directory comes with an error too, for its warnings.
	s.warnOnce(directory.Warnings)
	if err != nil {
		return err
	}
	publisher := project.Publisher{Session: o.Session, Rollout: api.Rollout{Quick: true}}
	if _, err := publisher.Publish(ctx, directory); err != nil {
		return err
	}
	s.setEndpoints(endpointsOf(directory, s.router))
	if err := invoke.Print(ctx, o.Session, api.Target{Function: name}, request); err != nil {
		return err // It has the log already.
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	for line, err := range client.Logs(ctx, o.Namespace(), name, api.LogOptions{Tail: 200}) {
		if err == nil && !line.Platform {
			o.IO.Notef("%s %s", term.Dim("│"), line.Text)
		}
	}
	return nil
}

// finish removes the function with its package and route, or says where it stays.
func (o *localRun) finish(ctx context.Context, s *session, name string) {
	if endpoints := s.endpoints(); o.keep && len(endpoints) > 0 {
		o.IO.Notef("It goes on serving at %s\nRemove it with: fission fn delete %s", endpoints[0].url, name)
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	functions, err := cmdutil.Objects[*api.Function](ctx, o.Factory)
	if err == nil {
		err = functions.Delete(ctx, o.Namespace(), name)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		o.IO.Warnf("the function stays: %v\nRemove it with: fission fn delete %s", err, name)
	}
}

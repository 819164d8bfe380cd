package fn

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/server/api"
)

type containerOptions struct {
	*cmdutil.Factory
	settings
	name, image, command, args, pullSecret string
	port                                   int32
	gracePeriod                            int64
	route                                  cmdflags.Match
}

func runContainer(f *cmdutil.Factory) *cobra.Command {
	o := &containerOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "run-container NAME",
		Aliases: []string{"runc"},
		Short:   "Create a function from an image that serves HTTP (Kubernetes only)",
		Example: "fission fn run-container web --image nginx --port 80 --url /web",
	}
	cmdutil.Named(cmd, &o.name)
	o.route.AddFlags(cmd)
	o.addFlags(cmd)
	cmdutil.Require(cmd, "image")
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		to, err := destination(cmd.Context())
		if err := cmp.Or(o.route.Check(), err); err != nil {
			return err
		}
		stated := &edit.Function{Name: o.name, Route: o.route.Route(f.IO), Edit: o.initialize}
		if err := (edit.Deployer{Session: f.Session, To: to}).Create(cmd.Context(), stated); err != nil {
			return err
		}
		o.route.NoteMethods(f.IO)
		return nil
	}
	return cmd
}

func (o *containerOptions) initialize(fn *api.Function) error {
	ports := []corev1.ContainerPort{{Name: "http-env", ContainerPort: o.port}}
	fn.Spec.PodSpec = &corev1.PodSpec{
		Containers: []corev1.Container{{Name: o.name, Ports: ports}}, TerminationGracePeriodSeconds: &o.gracePeriod,
	}
	return o.edit(fn)
}

func updateContainer(f *cmdutil.Factory) *cobra.Command {
	o, stated := &containerOptions{Factory: f}, &edit.Function{}
	cmd := &cobra.Command{
		Use:     "update-container NAME",
		Aliases: []string{"updatec"},
		Short:   "Change a function that runs an image",
		Example: "fission fn update-container web --image nginx:stable --maxscale 5",
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := edit.InCluster(cmd.Context(), f.Session)
			if err != nil {
				return err
			}
			stated.Name, stated.Edit = o.name, func(fn *api.Function) error {
				if fn.Spec.Executor() != api.Container {
					return fmt.Errorf("function %q runs code, not an image\nChange it with: fission fn update %[1]s", o.name)
				}
				if err := api.Validate(fn); err != nil {
					return err
				}
				return o.edit(fn)
			}
			if err = d.UpdateSettings(cmd.Context(), stated); err == nil {
				f.IO.Notef("Function '%s' updated", o.name)
			}
			return err
		},
	}
	f.Existing(cmd, api.KindFunction, &o.name)
	cmdutil.RequireChange(cmd)
	cmdflags.RolloutFlags(cmd.Flags(), &stated.Check, &stated.Force, "")
	o.addFlags(cmd)
	return cmd
}

func (o *containerOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.image, "image", "", "The image to run")
	flags.Int32Var(&o.port, "port", 8888, "The `port` that it listens on")
	flags.StringVar(&o.command, "command", "", "What to run in place of its entrypoint, split at spaces")
	flags.StringVar(&o.args, "args", "", "The command's arguments, split at spaces")
	flags.Int64Var(&o.gracePeriod, "graceperiod", 360, "Most `seconds` that a stopping instance may drain for")
	flags.StringVar(&o.pullSecret, "imagepullsecret", "", "Secret for pulling the image")
	o.given.InvokeStrategy.ExecutionStrategy.ExecutorType = api.Container
	o.addCommonFlags(o.Factory, cmd)
}

// edit needs a function with one container, which has one port.
func (o *containerOptions) edit(fn *api.Function) error {
	pod := fn.Spec.PodSpec
	container := &pod.Containers[0]
	cmdutil.Set(o.flags, "image", &container.Image, o.image)
	cmdutil.Set(o.flags, "port", &container.Ports[0].ContainerPort, o.port)
	cmdutil.Set(o.flags, "command", &container.Command, strings.Fields(o.command))
	cmdutil.Set(o.flags, "args", &container.Args, strings.Fields(o.args))
	cmdutil.Set(o.flags, "graceperiod", &pod.TerminationGracePeriodSeconds, &o.gracePeriod)
	cmdutil.Set(o.flags, "imagepullsecret", &pod.ImagePullSecrets, nil)
	if o.pullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: o.pullSecret}}
	}
	o.tool.open(fn)
	return o.apply(fn)
}

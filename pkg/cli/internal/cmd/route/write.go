package route

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/server/api"
)

type writeOptions struct {
	*cmdutil.Factory
	flags      *pflag.FlagSet
	name, host string
	tlsSecret  string
	match      cmdflags.Match
	keepPrefix bool
	functions  []string
	weights    []int
	workflow   func(*api.FunctionReference)
	access     cmdflags.AccessFlags
	applyMode  func(*api.HTTPTriggerSpec)
	cors       cmdflags.CORSFlags
	ingress    ingressFlags
	provider   providerFlags
	meta       cmdflags.MetaFlags
}

func create(f *cmdutil.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a route",
		Example: `fission route create greeting --url /greet/{name} --function hello
fission route create stable --url /stable --function hello@1 --cors-origin https://example.com
fission route create split --url /split --function hello@1 --weight 90 --function hello --weight 10`,
	}
	cmdutil.OptionallyNamed(cmd, &o.name)
	o.addFlags(cmd)
	cmd.MarkFlagsOneRequired("function", "workflow")
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.create(cmd.Context(), destination) }
	return cmd
}

func (o *writeOptions) create(
	ctx context.Context, destination func(context.Context) (plan.Destination, error),
) error {
	if !o.match.Given() {
		return cmdutil.Usagef("say what to serve, with --url or --prefix")
	}
	route := &api.HTTPTrigger{ObjectMeta: metav1.ObjectMeta{Name: o.name}}
	if err := cmp.Or(o.match.Check(), o.apply(route)); err != nil {
		return err
	}
	to, err := destination(ctx)
	if err != nil {
		return err
	}
	d := edit.Deployer{Session: o.Session, To: to}
	if err := d.CreateTrigger(ctx, route, "trigger '%s' created"); err != nil {
		return err
	}
	if route.Spec.FunctionReference.Workflow == "" {
		o.match.NoteMethods(o.IO)
	}
	if to.Live() {
		edit.Announce(ctx, o.Session, &route.Spec)
		o.access.Warn(ctx, o.Session, route.Name)
		o.announceHTTPS(ctx, route)
	}
	return nil
}

// announceHTTPS says where a route with a certificate answers, or why it has none.
func (o *writeOptions) announceHTTPS(ctx context.Context, route *api.HTTPTrigger) {
	if !route.Spec.WantsCertificate() {
		return
	}
	if router, err := project.FindRouter(ctx, o.Session); err == nil && router.HTTPSPort != 0 {
		route.Namespace = cmp.Or(route.Namespace, o.Namespace())
		router.AwaitCertificate(ctx, o.Session, route)
		o.IO.Notef("Its URL is %s", router.URL(&route.Spec))
	}
}

func update(f *cmdutil.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a route",
		Long: `Change what the flags name. The value "-" resets --api-keys, --rate-limit, --tls-secret,
--cors-origin and each --oidc, --ingress and --route flag.`,
		Example: "fission route update greeting --method GET --method POST",
		RunE: func(cmd *cobra.Command, _ []string) error {
			route, err := cmdutil.Modify(cmd.Context(), f, o.name, o.apply)
			if err != nil {
				return err
			}
			f.IO.Linef("trigger '%s' updated", o.name)
			o.access.Warn(cmd.Context(), f.Session, o.name)
			o.announceHTTPS(cmd.Context(), route)
			return nil
		},
	}
	f.Existing(cmd, api.KindHTTPTrigger, &o.name)
	cmdutil.RequireChange(cmd)
	o.addFlags(cmd)
	return cmd
}

func (o *writeOptions) addFlags(cmd *cobra.Command) {
	o.flags = cmd.Flags()
	o.flags.StringArrayVar(&o.functions, "function", nil,
		"The `function` to call, or one revision of it, as hello@3; repeat with --weight")
	o.CompleteFlag(cmd, "function", api.KindFunction)
	o.flags.IntSliceVar(&o.weights, "weight", nil, "Each function's share of the requests, in `percent`")
	o.workflow = cmdflags.WorkflowFlag(o.Factory, cmd)
	cmd.MarkFlagsMutuallyExclusive("weight", "workflow")
	o.match.AddFlags(cmd)
	o.flags.BoolVar(&o.keepPrefix, "keepprefix", false,
		"Show the function the whole path, not only what follows the prefix")
	o.flags.StringVar(&o.host, "host", "", "Serve only requests for this host")
	o.flags.StringVar(&o.tlsSecret, "tls-secret", "",
		"Serve the host with the certificate in this `secret`'s tls.crt and tls.key, in place of an ordered one")
	o.CompleteFlag(cmd, "tls-secret", api.KindSecret)
	o.access.Add(o.Factory, cmd)
	o.applyMode = cmdflags.InvocationModeFlag(cmd)
	o.cors.Add(o.flags)
	o.ingress.add(o.flags)
	o.provider.add(cmd)
	o.meta.Add(o.flags)
}

func (o *writeOptions) apply(route *api.HTTPTrigger) (err error) {
	spec := &route.Spec
	if len(o.functions)+len(o.weights) > 0 {
		if spec.FunctionReference, err = reference(o.functions, o.weights); err != nil {
			return err
		}
	}
	o.workflow(&spec.FunctionReference)
	oldPath := spec.Path()
	o.match.Apply(o.IO, spec)
	if spec.IngressConfig.Path == oldPath && oldPath != spec.Path() {
		spec.IngressConfig.Path = "" // It goes on following the route's.
	}
	cmdutil.Set(o.flags, "keepprefix", &spec.KeepPrefix, o.keepPrefix)
	cmdutil.Set(o.flags, "host", &spec.Host, strings.TrimPrefix(o.host, "-"))
	cmdutil.Set(o.flags, "tls-secret", &spec.TLSSecret, strings.TrimPrefix(o.tlsSecret, "-"))
	if o.keepPrefix && spec.Prefix == "" {
		o.IO.Warnf("--keepprefix has no effect without --prefix")
	}
	o.applyMode(spec)
	o.cors.Apply(o.flags, spec)
	return cmp.Or(o.access.Apply(route), o.provider.apply(o.flags, spec), o.ingress.apply(o.flags, o.IO, spec),
		o.meta.Apply(route))
}

func reference(functions []string, weights []int) (none api.FunctionReference, _ error) {
	const example = "as in: --function old --weight 80 --function new --weight 20"
	if len(weights) != len(functions) && (len(functions) != 1 || len(weights) > 0) {
		return none, cmdutil.Usagef("each --function needs one --weight, %s", example)
	}
	shares, total := map[string]int{}, 0
	for i, text := range functions {
		target, err := api.ParseTarget(text)
		if err != nil {
			return none, cmdutil.Usagef("%w", err)
		}
		if len(functions) == 1 && (len(weights) == 0 || weights[0] == 100) {
			return api.FunctionReference{Type: api.ReferenceByName, Name: target.Function, Revision: target.Revision}, nil
		}
		if _, twice := shares[target.String()]; twice {
			return none, cmdutil.Usagef("--function %s is given twice", text)
		}
		shares[target.String()], total = weights[i], total+weights[i]
	}
	if total != 100 {
		return none, cmdutil.Usagef("the weights total %d and must total 100, %s", total, example)
	}
	return api.FunctionReference{Type: api.ReferenceByWeights, FunctionWeights: shares}, nil
}

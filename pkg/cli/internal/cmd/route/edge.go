package route

import (
	"strings"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// reset is the value that takes a setting away.
const reset = "-"

type ingressFlags struct {
	create      bool
	rule, tls   string
	annotations []string
}

func (i *ingressFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&i.create, "createingress", false, "Keep a Kubernetes Ingress that leads to it")
	flags.StringVar(&i.rule, "ingressrule", "", "The Ingress's `host=path` (default: any host, and the route's path)")
	flags.StringArrayVar(&i.annotations, "ingressannotation", nil,
		"An annotation of the Ingress, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&i.tls, "ingresstls", "", "The `secret` with the Ingress's certificate")
}

func (i *ingressFlags) apply(flags *pflag.FlagSet, streams *term.Streams, spec *api.HTTPTriggerSpec) (err error) {
	config := &spec.IngressConfig
	cmdutil.Set(flags, "createingress", &spec.CreateIngress, i.create)
	switch host, path, found := strings.Cut(i.rule, "="); {
	case i.rule == reset:
		config.Host, config.Path = "", ""
	case found && host != "" && path != "":
		config.Host, config.Path = strings.ToLower(host), path
	case flags.Changed("ingressrule"):
		return cmdutil.Usagef("--ingressrule takes host=path, as in api.example.com=/hello or '*=/hello'")
	}
	cmdutil.Set(flags, "ingresstls", &config.TLS, unlessReset(i.tls))
	given := cmdutil.Changed(flags, "ingressrule", "ingressannotation", "ingresstls")
	if spec.RouteConfig != nil && (len(given) > 0 || i.create) {
		streams.Warnf("--%s has no effect while the route has a --route-provider", append(given, "createingress")[0])
	} else if len(given) > 0 && !spec.CreateIngress {
		streams.Warnf("--%s has no effect until the route has --createingress", given[0])
	}
	config.Annotations, err = applyAnnotations("ingressannotation", i.annotations, config.Annotations)
	return err
}

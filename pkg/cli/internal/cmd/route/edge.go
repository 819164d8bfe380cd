package route

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// reset is the value that takes a setting away.
const reset = "-"

type corsFlags struct{ api.CORS }

func (c *corsFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.AllowOrigins, "cors-origin", nil,
		"Let web pages of this `origin` call it, or of any with *; repeat for more")
	flags.StringSliceVar(&c.AllowMethods, "cors-method", nil, "A `method` that they may use (default: the route's)")
	flags.StringSliceVar(&c.AllowHeaders, "cors-header", nil, "A `header` that they may send")
	flags.StringSliceVar(&c.ExposeHeaders, "cors-expose-header", nil, "A `header` that they may read")
	flags.BoolVar(&c.AllowCredentials, "cors-credentials", false, "Let them send cookies")
	flags.StringVar(&c.MaxAge, "cors-max-age", "",
		"The `duration` for which a browser may keep a preflight's answer, such as 10m")
}

func (c *corsFlags) apply(flags *pflag.FlagSet, spec *api.HTTPTriggerSpec) {
	switch {
	case slices.Equal(c.AllowOrigins, []string{reset}):
		spec.CORS = nil
		return
	case len(cmdutil.Changed(flags, "cors-origin", "cors-method", "cors-header", "cors-expose-header", "cors-credentials",
		"cors-max-age")) == 0:
		return
	case spec.CORS == nil:
		spec.CORS = &api.CORS{}
	}
	for i, method := range c.AllowMethods {
		c.AllowMethods[i] = strings.ToUpper(method)
	}
	cmdutil.Set(flags, "cors-origin", &spec.CORS.AllowOrigins, c.AllowOrigins)
	cmdutil.Set(flags, "cors-method", &spec.CORS.AllowMethods, c.AllowMethods)
	cmdutil.Set(flags, "cors-header", &spec.CORS.AllowHeaders, c.AllowHeaders)
	cmdutil.Set(flags, "cors-expose-header", &spec.CORS.ExposeHeaders, c.ExposeHeaders)
	cmdutil.Set(flags, "cors-credentials", &spec.CORS.AllowCredentials, c.AllowCredentials)
	cmdutil.Set(flags, "cors-max-age", &spec.CORS.MaxAge, c.MaxAge)
}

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

package cmdflags

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// CORSFlags say which web pages may call a route.
type CORSFlags struct{ api.CORS }

// Add adds the flags to a command.
func (c *CORSFlags) Add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.AllowOrigins, "cors-origin", nil,
		"Let web pages of this `origin` call it, or of any with *; repeat for more")
	flags.StringSliceVar(&c.AllowMethods, "cors-method", nil, "A `method` that they may use (default: the route's)")
	flags.StringSliceVar(&c.AllowHeaders, "cors-header", nil, "A `header` that they may send")
	flags.StringSliceVar(&c.ExposeHeaders, "cors-expose-header", nil, "A `header` that they may read")
	flags.BoolVar(&c.AllowCredentials, "cors-credentials", false, "Let them send cookies")
	flags.StringVar(&c.MaxAge, "cors-max-age", "",
		"The `duration` for which a browser may keep a preflight's answer, such as 10m")
}

// Apply changes what the flags name. The origin "-" takes all the settings away.
func (c *CORSFlags) Apply(flags *pflag.FlagSet, spec *api.HTTPTriggerSpec) {
	switch {
	case slices.Equal(c.AllowOrigins, []string{"-"}):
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

package https

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// Policy adds what the settings mean for a route to what another policy says.
type Policy struct {
	driver.Policy
	Settings Settings
}

// Admit refuses a route that no request could reach, and warns of a certificate that nothing would serve.
func (p Policy) Admit(obj api.Object, environment *api.Environment) ([]string, error) {
	warnings, err := p.Policy.Admit(obj, environment)
	route, isRoute := obj.(*api.HTTPTrigger)
	switch {
	case !isRoute || err != nil:
	case p.Settings.APIURL() != "" && route.Spec.Host == p.Settings.APIHost:
		err = fmt.Errorf("the host %s is the API's own (--api-host); choose another for route %q",
			route.Spec.Host, route.Name)
	case !p.Settings.On && route.Spec.TLSSecret != "":
		warnings = append(warnings, fmt.Sprintf(
			"route %q is served without its certificate until \"up\" or \"install\" is given --https", route.Name))
	}
	return warnings, err
}

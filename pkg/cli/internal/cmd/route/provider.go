package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// providerFlags fill in a route's routeConfig.
type providerFlags struct {
	provider                     api.RouteProvider
	path, tls                    string
	hosts, annotations, gateways []string
}

func (p *providerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	cmdutil.Choice(cmd, &p.provider, "route-provider", "", "Keep an Ingress or a Gateway's HTTPRoute that leads to it",
		api.ProviderIngress, api.ProviderGateway, reset)
	flags.StringArrayVar(&p.gateways, "gateway", nil,
		"The Gateway to attach the HTTPRoute to, as `[NAMESPACE/]NAME`; repeat for more")
	flags.StringSliceVar(&p.hosts, "route-host", nil, "A `host` of the Ingress or the HTTPRoute; repeat for more")
	flags.StringVar(&p.path, "route-path", "", "The `path` that it sends to the router (default: the route's own)")
	flags.StringArrayVar(&p.annotations, "route-annotation", nil, "An annotation of it, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&p.tls, "route-tls", "", "The `secret` with the certificate, for the provider ingress")
}

func (p *providerFlags) apply(flags *pflag.FlagSet, spec *api.HTTPTriggerSpec) (err error) {
	if p.provider == "" && len(p.gateways) > 0 {
		p.provider = api.ProviderGateway
	}
	if p.provider == reset || p.provider == "" && spec.RouteConfig == nil {
		spec.RouteConfig = nil
		return cmdutil.Refuse(flags, "the route needs --route-provider ingress, or --gateway",
			"gateway", "route-host", "route-path", "route-annotation", "route-tls")
	}
	config := cmp.Or(spec.RouteConfig, &api.RouteConfig{})
	spec.RouteConfig = config
	if p.provider != "" && p.provider != config.Provider {
		config.Provider, config.Gateway, config.TLS = p.provider, nil, "" // Each of these belongs to one provider.
	}
	if len(p.gateways) > 0 {
		config.Gateway = &api.GatewayRoute{ParentRefs: parents(p.gateways)}
	}
	var hosts []string
	for _, host := range p.hosts {
		if host != reset {
			hosts = append(hosts, strings.ToLower(host))
		}
	}
	cmdutil.Set(flags, "route-host", &config.Hostnames, hosts)
	cmdutil.Set(flags, "route-path", &config.Path, unlessReset(p.path))
	cmdutil.Set(flags, "route-tls", &config.TLS, unlessReset(p.tls))
	config.Annotations, err = applyAnnotations("route-annotation", p.annotations, config.Annotations)
	return err
}

func parents(gateways []string) (list []api.GatewayParent) {
	for _, gateway := range gateways {
		parent := api.GatewayParent{Name: gateway}
		if namespace, name, found := strings.Cut(gateway, "/"); found {
			parent = api.GatewayParent{Namespace: namespace, Name: name}
		}
		list = append(list, parent)
	}
	return list
}

func unlessReset(value string) string {
	if value == reset {
		return ""
	}
	return value
}

// applyAnnotations is cmdflags.Pairs, with reset to take away all that came before.
func applyAnnotations(flag string, pairs []string, to map[string]string) (map[string]string, error) {
	if at := slices.Index(pairs, reset); at >= 0 {
		to, pairs = nil, pairs[at+1:]
	}
	return cmdflags.Pairs(flag, pairs, to)
}

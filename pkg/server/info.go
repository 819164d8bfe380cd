package server

import "fission.local/fission/pkg/server/api"

// describe is what clients are told of the settings.
func (in installation) describe() *api.ServerSettings {
	exposure := api.Exposure{RoutesOnly: in.RoutesOnly, FunctionURLs: in.servesFunctionURLs(), HTTPS: in.HTTPS.On}
	if in.RouterLogin != "" {
		secret := in.loginSecret()
		exposure.RouterLogin = secret.Namespace + "/" + secret.Name
	}
	settings := &api.ServerSettings{
		Exposure: exposure, RouterAddress: in.publicAddress, Telemetry: in.telemetry.Collectors(),
	}
	if in.HTTPS.On {
		settings.HTTPSPort, settings.APIURL = in.HTTPS.Port, in.HTTPS.APIURL()
	}
	return settings
}

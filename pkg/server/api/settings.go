package api

// Exposure is how far an installation's router lets callers in, whatever its routes say.
type Exposure struct {
	// RouterLogin names the Secret of the router's login as NAMESPACE/NAME, if it has one.
	RouterLogin string `json:"routerLogin,omitempty"`
	// RoutesOnly is set if the installation was told to close /fission-function/.
	RoutesOnly bool `json:"routesOnly,omitempty"`
	// FunctionURLs is set if /fission-function/ is served. It is not on a cluster that other machines can reach.
	FunctionURLs bool `json:"functionURLs,omitempty"`
	// HTTPS is set if routes' hosts are served over HTTPS.
	HTTPS bool `json:"https,omitempty"`
}

// ServerSettings are the settings of an installation that clients need to know. They hold no credential.
type ServerSettings struct {
	Exposure Exposure `json:"exposure"`
	// RouterAddress is the IP address and port at which an embedded server takes plain HTTP.
	RouterAddress string `json:"routerAddress,omitempty"`
	// HTTPSPort is where callers reach the routers over HTTPS, or 0 if that is off.
	HTTPSPort int `json:"httpsPort,omitempty"`
	// APIURL is where other machines reach this API, if they can.
	APIURL string `json:"apiURL,omitempty"`
	// Telemetry has the collector's host and port for each signal that is exported: "traces" and "logs".
	Telemetry map[string]string `json:"telemetry,omitempty"`
}

package local

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/server"
)

// completeHTTPS checks the settings that will hold, of which some were given just now.
func completeHTTPS(settings *server.HTTPS, given server.HTTPS) error {
	if !settings.On && given.Email+given.APIHost != "" {
		return errors.New("--acme-email and --api-host have no effect without HTTPS\nAdd: --https")
	}
	if settings.On {
		settings.Directory = cmp.Or(settings.Directory, server.DefaultACMEDirectory)
	}
	return settings.Validate()
}

// chooseHTTPSPort is choosePort for HTTPS.
func (h Home) chooseHTTPSPort(options UpOptions, given *int) (int, error) {
	remembered := options.HTTPS.Port
	if options.Driver == Kind {
		record, _ := newKind(h, options).read() // The plan reports a damaged one.
		remembered = cmp.Or(record.mapping(install.HTTPSNodePort).Port, remembered)
	}
	wanted := *cmp.Or(given, new(cmp.Or(remembered, 443)))
	switch {
	case !options.HTTPS.On && given != nil:
		return 0, errors.New("--https-port has no effect without HTTPS\nAdd: --https")
	case !options.HTTPS.On:
		return remembered, nil
	case wanted == *options.Port:
		return 0, fmt.Errorf("HTTP and HTTPS cannot both have port %d\nChoose another --port or --https-port", wanted)
	case remembered != 0 && (wanted == 0 || wanted == remembered):
		return remembered, nil
	}
	port, err := freePort(options.Listen, wanted)
	if err == nil && port == *options.Port { // Any free one may be that which has just been chosen for HTTP.
		return h.chooseHTTPSPort(options, given)
	} else if err != nil {
		return 0, errors.New(strings.ReplaceAll(err.Error(), "--port", "--https-port"))
	}
	return port, nil
}

// noteReach says what a local cluster that has just been given HTTPS still needs.
func noteReach(options UpOptions, progress Progress) {
	if !options.Exposed || *options.Port != 80 {
		progress.Notef("An authority checks each host at port 80, and the router listens at %s, port %d. "+
			"Unless something forwards there, add: --listen 0.0.0.0 --port 80", options.Listen, *options.Port)
	}
}

// noteExposure says how an installation is opened to callers, if it is not yet.
func noteExposure(options install.Options, progress Progress) {
	switch {
	case options.ServiceType() != corev1.ServiceTypeClusterIP:
	case options.HTTPS.On:
		progress.Notef("Only the cluster reaches the routers. Unless an ingress leads an authority there, add: " +
			"--router-service-type LoadBalancer")
	default:
		progress.Notef("Only the cluster reaches the routers. Put an ingress before them, or add: " +
			"--https --acme-email you@example.com --router-service-type LoadBalancer")
	}
}

package install

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/kube"
)

const httpsPort = 443

// ServiceType is that of the routers' Service. By default, outsiders reach them only if they serve HTTPS.
func (c Choices) ServiceType() corev1.ServiceType {
	if c.HTTPS.On {
		return cmp.Or(c.RouterServiceType, corev1.ServiceTypeLoadBalancer)
	}
	return cmp.Or(c.RouterServiceType, corev1.ServiceTypeClusterIP)
}

// KeepServiceType completes the options of an installation that does not remember the type of its Service.
func KeepServiceType(ctx context.Context, client *kube.Client, remembered *Options) error {
	if remembered.RouterServiceType != "" || remembered.Image == "" {
		return nil
	}
	service, err := client.Services().Get(ctx, kube.Namespace, kube.Router)
	switch {
	case err == nil:
		remembered.RouterServiceType = service.Spec.Type
	case apierrors.IsNotFound(err): // It has been uninstalled, and had the default of its release.
		remembered.RouterServiceType = corev1.ServiceTypeLoadBalancer
	default:
		return err
	}
	return nil
}

// exposeRouters states the defaults, so that an upgrade keeps them. A kind cluster has its own.
func (o *Options) exposeRouters() {
	if o.Kind {
		return
	}
	o.RouterServiceType = o.ServiceType()
	if o.HTTPS.On {
		o.HTTPS.Port = httpsPort
	}
}

func (o Options) addHTTPSPort(service *object) {
	if !o.HTTPS.On {
		return
	}
	port := map[string]any{"name": "https", "port": int64(httpsPort), "targetPort": int64(kube.RouterHTTPSPort)}
	if o.Kind {
		port["nodePort"] = int64(HTTPSNodePort)
	}
	spec := child(service.Object, "spec")
	spec["ports"] = append(spec["ports"].([]any), port)
}

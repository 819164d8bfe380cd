package install

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

// The OTEL_ variables are kept in a Secret, since headers and endpoints may hold credentials.
const (
	telemetrySecret = "telemetry"
	telemetryKey    = "variables"
)

// withoutTelemetry is what a ConfigMap may hold of the options.
func (o Options) withoutTelemetry() Options {
	o.Telemetry, o.TelemetryInSecret = "", o.Telemetry != ""
	return o
}

func (o Options) telemetryObject() *object {
	return &object{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"metadata":   map[string]any{"name": telemetrySecret, "namespace": kube.Namespace},
		"stringData": map[string]any{telemetryKey: o.Telemetry},
	}}
}

// telemetryVariable is optional because the pods of jobs run before the Secret is applied.
func telemetryVariable() corev1.EnvVar {
	return corev1.EnvVar{Name: kube.TelemetryVariable, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: telemetrySecret}, Key: telemetryKey, Optional: new(true),
		},
	}}
}

// readTelemetry completes the options that the ConfigMap holds.
func (o *Options) readTelemetry(ctx context.Context, client *kube.Client) error {
	if !o.TelemetryInSecret {
		return nil
	}
	secret, err := client.Secrets().Get(ctx, kube.Namespace, telemetrySecret)
	if err == nil {
		o.Telemetry = string(secret.Data[telemetryKey])
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// removeTelemetry deletes the credentials of an export that has been turned off.
func removeTelemetry(ctx context.Context, client *kube.Client) error {
	secret, err := client.Secrets().Get(ctx, kube.Namespace, telemetrySecret)
	if err == nil && secret.Labels[kube.InstalledLabel] == kube.FieldManager {
		err = client.Secrets().Delete(ctx, kube.Namespace, telemetrySecret, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

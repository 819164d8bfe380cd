package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server"
)

// Validate refuses choices that do not go together, and addresses that cannot be right.
func (c Choices) Validate() error {
	switch {
	case !c.HA && (c.SharedStorage != server.SharedStorage{} || c.NATSSingleServer):
		return errors.New("--archives, --nats and their settings are for an installation with --ha")
	case !c.HA:
		return nil
	case c.Archives == "" || c.NATS == "":
		return errors.New("--ha needs storage that outlasts a node\n" +
			"Add: --archives s3://BUCKET/PREFIX --nats nats://HOST:4222")
	case c.RouterReplicas == 1:
		return errors.New("--ha needs at least two routers\nAdd: --router-replicas 2")
	case !regexp.MustCompile(`^s3://[a-z0-9][a-z0-9.-]+[a-z0-9](/[^?#\s]*)?$`).MatchString(c.Archives):
		return errors.New("write --archives as s3://BUCKET/PREFIX, and name a server other than Amazon's with --s3-endpoint")
	}
	if endpoint, err := url.Parse(c.S3Endpoint); c.S3Endpoint != "" && (err != nil || endpoint.Host == "" ||
		strings.TrimSuffix(c.S3Endpoint, "/") != endpoint.Scheme+"://"+endpoint.Host ||
		endpoint.Scheme != "http" && endpoint.Scheme != "https") {
		return errors.New("write --s3-endpoint as https://HOST or http://HOST:PORT; keys belong in --s3-secret")
	}
	for text := range strings.SplitSeq(c.NATS, ",") {
		address, err := url.Parse(strings.TrimSpace(text))
		if err != nil || address.Host == "" || address.User != nil ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, address.Scheme) {
			return errors.New("write --nats as nats://HOST:PORT, with commas between servers; " +
				"credentials belong in --nats-secret")
		}
	}
	return nil
}

// TryStorage shows from a pod like the controller's that shared storage can be used. It changes no component.
func TryStorage(ctx context.Context, client *kube.Client, options Options) error {
	objects, err := render(options, "")
	if err != nil {
		return err
	}
	// The pod needs its namespace, its identity, and the right to read the credentials.
	needed := slices.DeleteFunc(slices.Clone(objects), func(obj *object) bool {
		return obj.GetKind() != "Namespace" && obj.GetKind() != "ServiceAccount" && !strings.Contains(obj.GetKind(), "Role")
	})
	for _, wanted := range []int{stageDefinitions, stageSupport} {
		if err := applyStage(ctx, client, needed, wanted); err != nil {
			return err
		}
	}
	return runStorageJob(ctx, client, options, false)
}

// HasVolume reports whether an installation without shared storage has been here.
func HasVolume(ctx context.Context, client *kube.Client) (bool, error) {
	claim, err := claims(client).Get(ctx, kube.Namespace, claimName)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && claim.Status.Phase == corev1.ClaimBound, err
}

// LeaveVolume stops the controller, and copies all that its volume holds to shared storage. It also stops the executor,
// which knows nothing of the Lease. Apply starts both again. If it fails, they are started as they were.
func LeaveVolume(ctx context.Context, client *kube.Client, options Options) error {
	err := stop(ctx, client, kube.Controller)
	if err == nil {
		err = runStorageJob(ctx, client, options, true)
	}
	if err == nil {
		err = stop(ctx, client, kube.Executor)
	}
	if err != nil {
		ctx := context.WithoutCancel(ctx)
		return errors.Join(err, scale(ctx, client, kube.Controller, 1), scale(ctx, client, kube.Executor, 1))
	}
	return nil
}

func runStorageJob(ctx context.Context, client *kube.Client, options Options, withVolume bool) error {
	objects, err := render(options, "")
	if err != nil {
		return err
	}
	var controller appsv1.Deployment
	rendered := named(objects, kindDeployment, kube.Controller).Object
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(rendered, &controller); err != nil {
		return err
	}
	config, err := json.Marshal(server.StorageJob{
		SharedStorage: options.SharedStorage, PrefixClaim: options.PrefixClaim, NATSSingleServer: options.NATSSingleServer,
	})
	if err != nil {
		return err
	}
	pod, limit := asJob(controller.Spec.Template.Spec, "server", kube.StorageJob, string(config)), slowLimit
	for i := range pod.Volumes {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}} // The settings may not exist yet.
		if withVolume && pod.Volumes[i].Name == dataVolume {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName}
			source, limit = corev1.VolumeSource{PersistentVolumeClaim: claim}, 2*time.Hour
		}
		pod.Volumes[i].VolumeSource = source
	}
	return runJob(ctx, client, job{
		prefix: "storage-", pod: pod, limit: limit,
		failure: fmt.Sprintf("%s or %s cannot be used", options.Archives, options.NATS),
	})
}

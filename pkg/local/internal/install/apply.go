package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/retry"
)

// The stages of an installation. Each needs the one before it.
const (
	stageDefinitions = iota
	stageSupport
	stagePods
)

func stage(obj *object) int {
	switch obj.GetKind() {
	case kindCRD, "Namespace", "PersistentVolume":
		return stageDefinitions
	case kindDeployment:
		return stagePods
	}
	return stageSupport
}

// resourceName guesses right for every kind in the manifests, so no discovery client is needed.
func resourceName(obj *object) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return plural
}

func resourceOf(client *kube.Client, obj *object) kube.Resource[*object] {
	return kube.For[*object](client, resourceName(obj))
}

func claims(client *kube.Client) kube.Resource[*corev1.PersistentVolumeClaim] {
	return kube.Core[*corev1.PersistentVolumeClaim](client, "persistentvolumeclaims")
}

// Remembered returns the options that the cluster was installed with, or none.
func Remembered(ctx context.Context, client *kube.Client) (options Options, _ error) {
	settings, err := kube.Core[*corev1.ConfigMap](client, "configmaps").Get(ctx, kube.Namespace, settingsName)
	if apierrors.IsNotFound(err) || err == nil && settings.Data[optionsKey] == "" {
		return options, nil
	}
	if err != nil {
		return options, err
	}
	if err := json.Unmarshal([]byte(settings.Data[optionsKey]), &options); err != nil {
		return options, err
	}
	err = options.readTelemetry(ctx, client)
	return options, err
}

// Merge returns latest, with earlier's choice wherever it makes none.
func Merge[T any](earlier, latest T) T {
	// Every field is left out of the JSON when it is zero, and plain data cannot fail to encode.
	chosen, _ := json.Marshal(latest)
	_ = json.Unmarshal(chosen, &earlier)
	return earlier
}

// Apply installs or upgrades by server-side apply, and returns the API's token. It does not
// wait for the new pods, and may be interrupted and run again.
func Apply(ctx context.Context, client *kube.Client, options Options) (token string, _ error) {
	objects, err := render(options, "")
	if err != nil {
		return "", err
	}
	if err := applyStage(ctx, client, objects, stageDefinitions); err != nil {
		return "", err
	}
	tokens, err := client.EnsureTokens(ctx)
	if err != nil {
		return "", err
	}
	if err := applyStage(ctx, client, objects, stageSupport); err != nil {
		return "", err
	}
	if objects, err = render(options, string(tokens.UID)); err != nil {
		return "", err
	}
	if err := applyComponents(ctx, client, objects); err != nil {
		return "", err
	}
	if options.Telemetry == "" {
		if err := removeTelemetry(ctx, client); err != nil {
			return "", err
		}
	}
	if options.Kind {
		speedUpBinding(ctx, client)
	}
	return string(tokens.Data[kube.APIToken]), nil
}

// speedUpBinding touches the archives' claim until it is bound. When Kubernetes sees a new
// volume and its claim together, its first try may conflict, and its next is fifteen seconds later.
func speedUpBinding(ctx context.Context, client *kube.Client) {
	_ = retry.For(ctx, 300*time.Millisecond, 15*time.Second, func(ctx context.Context) error {
		claim, err := claims(client).Get(ctx, kube.Namespace, claimName)
		if err != nil || claim.Status.Phase != corev1.ClaimPending {
			return nil
		}
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "fission.io/touched", claim.ResourceVersion)
		_, _ = claims(client).Update(ctx, claim)
		return errors.New("the claim is pending")
	})
}

func applyStage(ctx context.Context, client *kube.Client, objects []*object, wanted int) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, obj := range objects {
		if stage(obj) != wanted {
			continue
		}
		group.Go(func() error {
			if _, err := resourceOf(client, obj).Apply(ctx, obj); err != nil {
				return fmt.Errorf("applying %s %q: %w", obj.GetKind(), obj.GetName(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

package install

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/internal/kube"
)

// The stages of an installation. Each needs the one before it.
const (
	stageDefinitions = iota
	stageSurroundings
	stagePods
)

func stage(obj *object) int {
	switch obj.GetKind() {
	case kindCRD, "Namespace", "PersistentVolume":
		return stageDefinitions
	case kindDeployment:
		return stagePods
	}
	return stageSurroundings
}

// resourceName guesses rightly for every kind in the manifests, which spares a discovery client.
func resourceName(obj *object) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return plural
}

func resourceOf(client *kube.Client, obj *object) kube.Resource[*object] {
	return kube.For[*object](client, resourceName(obj))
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
	return options, json.Unmarshal([]byte(settings.Data[optionsKey]), &options)
}

// Merge returns latest, with earlier's choice wherever it makes none.
func Merge(earlier, latest Choices) Choices {
	// Every field is left out of the JSON when it is zero, and plain data cannot fail to encode.
	chosen, _ := json.Marshal(latest)
	_ = json.Unmarshal(chosen, &earlier)
	return earlier
}

// Apply installs or upgrades by server-side apply, and returns the API's token. It does not
// wait for the pods, and may be interrupted and run again.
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
	if err := applyStage(ctx, client, objects, stageSurroundings); err != nil {
		return "", err
	}
	if objects, err = render(options, string(tokens.UID)); err != nil {
		return "", err
	}
	if err := applyStage(ctx, client, objects, stagePods); err != nil {
		return "", err
	}
	if options.Kind {
		hastenClaim(ctx, client)
	}
	return string(tokens.Data[kube.APIToken]), nil
}

// hastenClaim touches the archives' claim until it is bound. When Kubernetes comes upon a new
// volume and its claim together, its first try may conflict, and its next is fifteen seconds later.
func hastenClaim(ctx context.Context, client *kube.Client) {
	claims := kube.Core[*corev1.PersistentVolumeClaim](client, "persistentvolumeclaims")
	_ = wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, 15*time.Second, true, func(ctx context.Context) (bool, error) {
		claim, err := claims.Get(ctx, kube.Namespace, claimName)
		if err != nil || claim.Status.Phase != corev1.ClaimPending {
			return true, nil
		}
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "fission.io/touched", claim.ResourceVersion)
		_, _ = claims.Update(ctx, claim)
		return false, nil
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

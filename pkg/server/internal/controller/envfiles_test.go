package controller_test

import (
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/controller"
)

func TestTheEarlierValuesOfAnEnvFileGoWhenKubectlDeletesItsSecret(t *testing.T) {
	var config controller.Config
	r := newRig(t, func(c *controller.Config) { config = *c })
	envFile := func(version string) *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: named("app-env"), Data: map[string][]byte{"KEY": []byte(version)}}
		secret.Annotations = map[string]string{api.EnvFileVersionAnnotation: version}
		return secret
	}
	if err := r.create(envFile("one")); err != nil {
		t.Fatal(err)
	}
	if err := r.update(envFile("two")); err != nil {
		t.Fatal(err)
	}
	secrets, name := api.Of[*corev1.Secret](r.Client), api.EarlierEnvFile("app-env", "one")
	if earlier, err := secrets.Get(t.Context(), "default", name); err != nil || string(earlier.Data["KEY"]) != "one" {
		t.Fatal(earlier, err)
	}

	var revoking sync.WaitGroup
	revoking.Go(func() { controller.New(config).RevokeEnvFiles(t.Context()) })
	t.Cleanup(revoking.Wait)
	triggertest.Eventually(t, "the copy to go", func() bool {
		// It is deleted each time, since the first may come before the watch.
		_, _ = r.store.Create(t.Context(), &corev1.Secret{ObjectMeta: named("app-env")})
		if err := r.store.Delete(t.Context(), api.KindSecret, "default", "app-env"); err != nil {
			t.Fatal(err)
		}
		_, err := secrets.Get(t.Context(), "default", name)
		return apierrors.IsNotFound(err)
	})
}

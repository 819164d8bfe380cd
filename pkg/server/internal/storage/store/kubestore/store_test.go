package kubestore

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

func TestOnACluster(t *testing.T) {
	s := New(kindtest.WithCRDs(t))
	t.Run("contract", func(t *testing.T) { storetest.Run(t, s) })
	t.Run("an unreadable object harms no other", func(t *testing.T) { testUnreadable(t, s) })
	t.Run("what belongs to others is out of reach", func(t *testing.T) { testHidden(t, s) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newNamespace(t *testing.T, s *Store) string {
	name := "store-" + rand.String(8)
	if err := s.client.EnsureNamespace(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	return name
}

func testUnreadable(t *testing.T, s *Store) {
	ctx, namespace := t.Context(), newNamespace(t, s)
	_, version, err := s.List(ctx, api.KindEnvironment, namespace)
	if err != nil {
		t.Fatal(err)
	}
	watcher := must(s.Watch(ctx, api.KindEnvironment, namespace, version))
	defer watcher.Stop()

	for _, item := range []struct{ name, container, problem string }{
		{"a-wrong-type", "{env: yes}", "env"},
		{"b-wrong-quantity", "{resources: {limits: {cpu: lots}}}", "quantities must match"},
		{"c-good", "{}", ""},
	} {
		raw := &unstructured.Unstructured{}
		text := "{apiVersion: fission.io/v1, kind: Environment, spec: {runtime: {image: i, container: " +
			item.container + "}}}"
		if err := yaml.Unmarshal([]byte(text), raw); err != nil {
			t.Fatal(err)
		}
		raw.SetNamespace(namespace)
		raw.SetName(item.name)
		must(kube.For[*unstructured.Unstructured](s.client, api.KindEnvironment.Resource()).Create(ctx, raw))

		seen := (<-watcher.ResultChan()).Object.(api.Object)
		api.Default(seen)
		if err := api.Validate(seen); seen.GetName() != item.name || (err == nil) != (item.problem == "") ||
			err != nil && !strings.Contains(err.Error(), item.problem) {
			t.Errorf("%s came as %s with the problem %v, want %q", item.name, seen.GetName(), err, item.problem)
		}
	}

	objects, _, err := s.List(ctx, api.KindEnvironment, namespace)
	if err != nil || len(objects) != 3 {
		t.Fatalf("listed %d objects, %v", len(objects), err)
	}
	condition := store.Condition(api.ConditionAccepted, false, "Invalid", "cannot be read")
	for _, obj := range objects {
		if err := store.SetCondition(ctx, s, obj, condition); err != nil {
			t.Fatal(err)
		}
		if !store.HasCondition(must(s.Get(ctx, api.KindEnvironment, namespace, obj.GetName())), condition) {
			t.Errorf("%s does not show its condition", obj.GetName())
		}
		if err := s.Delete(ctx, api.KindEnvironment, namespace, obj.GetName()); err != nil {
			t.Error(err)
		}
	}
}

func testHidden(t *testing.T, s *Store) {
	ctx, namespace := t.Context(), newNamespace(t, s)
	for _, secret := range []*corev1.Secret{
		{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "release"}, Type: "helm.sh/release.v1"},
		{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "made", Labels: map[string]string{kube.ManagedLabel: "true"},
		}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: namespace}},
	} {
		if _, err := s.Create(ctx, secret); !apierrors.IsForbidden(err) {
			t.Errorf("creating %s: %v", secret.Name, err)
		}
		stored := must(s.client.Secrets().Create(ctx, secret))
		if _, err := s.Get(ctx, api.KindSecret, secret.Namespace, secret.Name); !apierrors.IsNotFound(err) {
			t.Errorf("getting %s: %v", secret.Name, err)
		}
		stored.Labels = nil
		if _, err := s.Update(ctx, stored); err == nil {
			t.Errorf("%s was updated", secret.Name)
		}
		if err := s.Delete(ctx, api.KindSecret, secret.Namespace, secret.Name); !apierrors.IsNotFound(err) {
			t.Errorf("deleting %s: %v", secret.Name, err)
		}
	}
	for _, kind := range []api.Kind{api.KindSecret, api.KindConfigMap} {
		for _, in := range []string{namespace, metav1.NamespaceSystem} {
			if objects, _, err := s.List(ctx, kind, in); err != nil || len(objects) > 0 {
				t.Errorf("%ss in %s: %v, %v", kind, in, objects, err)
			}
		}
	}
}

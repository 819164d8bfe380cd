// Package storetest holds the contract that every store.Store keeps.
package storetest

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Run checks s. Each case works in a new namespace, and deletes what it made.
func Run(t *testing.T, s store.Store) {
	for name, check := range map[string]func(*suite){
		"create, get and delete":  (*suite).lifeCycle,
		"updates":                 (*suite).updates,
		"status is apart":         (*suite).statusApart,
		"a package's status":      (*suite).packageStatus,
		"secrets and configmaps":  (*suite).coreKinds,
		"lists":                   (*suite).lists,
		"watches":                 (*suite).watches,
		"a cache follows a store": (*suite).cacheFollows,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			check(&suite{T: t, ctx: ctx, store: s, namespace: "contract-" + rand.String(8)})
		})
	}
}

type suite struct {
	*testing.T
	ctx       context.Context
	store     store.Store
	namespace string
}

func (s *suite) must(obj api.Object, err error) api.Object {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
	return obj
}

func (s *suite) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s = %v, want %v", what, got, want)
	}
}

func (s *suite) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *suite) environment(name string) *api.Environment {
	return &api.Environment{
		ObjectMeta: s.meta(name), Spec: api.EnvironmentSpec{Version: 3, Runtime: api.Runtime{Builtin: api.Node}},
	}
}

func create[T api.Object](s *suite, obj T) T {
	s.Helper()
	s.Cleanup(func() { _ = s.store.Delete(context.Background(), api.KindOf(obj), obj.GetNamespace(), obj.GetName()) })
	return s.must(s.store.Create(s.ctx, obj)).(T)
}

func (s *suite) delete(obj api.Object) {
	s.Helper()
	s.must(nil, s.store.Delete(s.ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName()))
}

func (s *suite) lifeCycle() {
	given := s.environment("a")
	created := create(s, given)
	s.equal("the object given to Create", given, s.environment("a"))
	if created.UID == "" || created.ResourceVersion == "" || created.CreationTimestamp.IsZero() ||
		created.Generation != 1 {
		s.Errorf("created with metadata %+v", created.ObjectMeta)
	}
	got := s.must(s.store.Get(s.ctx, api.KindEnvironment, s.namespace, "a")).(*api.Environment)
	s.equal("spec", got.Spec, given.Spec)
	s.equal("UID", got.UID, created.UID)

	_, err := s.store.Create(s.ctx, given)
	s.equal("a second create is AlreadyExists", apierrors.IsAlreadyExists(err), true)
	s.delete(given)
	_, err = s.store.Get(s.ctx, api.KindEnvironment, s.namespace, "a")
	s.equal("a get after delete is NotFound", apierrors.IsNotFound(err), true)
	_, err = s.store.Update(s.ctx, created)
	s.equal("an update after delete fails", apierrors.IsNotFound(err) || apierrors.IsConflict(err), true)
	s.equal("a second delete is NotFound",
		apierrors.IsNotFound(s.store.Delete(s.ctx, api.KindEnvironment, s.namespace, "a")), true)
	s.equal("a namesake has the same UID", create(s, given).UID == created.UID, false)
}

func (s *suite) updates() {
	created := create(s, s.environment("a"))
	s.equal("version after an idle update", s.must(s.store.Update(s.ctx, created)).GetResourceVersion(),
		created.ResourceVersion)

	labelled := created.DeepCopy()
	labelled.Labels = map[string]string{"team": "x"}
	labelled = s.must(s.store.Update(s.ctx, labelled)).(*api.Environment)
	s.equal("generation after a label", labelled.Generation, int64(1))

	labelled.Spec.Runtime.Builtin = api.Python
	changed := s.must(s.store.Update(s.ctx, labelled))
	s.equal("generation after a spec change", changed.GetGeneration(), int64(2))
	s.equal("UID", changed.GetUID(), created.UID)

	_, err := s.store.Update(s.ctx, created)
	s.equal("a stale update is a Conflict", apierrors.IsConflict(err), true)
	_, err = s.store.UpdateStatus(s.ctx, created)
	s.equal("a stale status update is a Conflict", apierrors.IsConflict(err), true)
}

func (s *suite) statusApart() {
	condition := store.Condition("Checked", true, "Fine", "")
	condition.LastTransitionTime = metav1.Now()
	given := s.environment("a")
	given.Status.Conditions = []metav1.Condition{condition}
	created := create(s, given)
	s.equal("conditions after Create", len(created.Status.Conditions), 0)

	created.Status, created.Spec.Runtime.Builtin = given.Status, api.Python
	updated := s.must(s.store.UpdateStatus(s.ctx, created)).(*api.Environment)
	s.equal("conditions after UpdateStatus", len(updated.Status.Conditions), 1)
	s.equal("runtime after UpdateStatus", updated.Spec.Runtime.Builtin, api.Node)
	s.equal("generation after UpdateStatus", updated.Generation, int64(1))

	updated.Status, updated.Spec.Runtime.Builtin = api.Status{}, api.Python
	s.equal("conditions after Update", len(s.must(s.store.Update(s.ctx, updated)).(*api.Environment).Status.Conditions), 1)
}

func (s *suite) packageStatus() {
	pkg := create(s, &api.Package{
		ObjectMeta: s.meta("p"),
		Spec: api.PackageSpec{
			Environment: api.Reference{Name: "a"}, Deployment: api.LiteralArchive([]byte{0, 255, 10}),
		},
		Status: api.PackageStatus{BuildStatus: api.BuildSucceeded},
	})
	s.equal("literal", pkg.Spec.Deployment.Literal, []byte{0, 255, 10})
	s.equal("status after Create", pkg.Status.BuildStatus, api.BuildSucceeded)
	pkg.Status.BuildStatus = api.BuildFailed
	pkg = s.must(s.store.Update(s.ctx, pkg)).(*api.Package)
	s.equal("status after Update", pkg.Status.BuildStatus, api.BuildFailed)
	pkg.Status.BuildLog = "why"
	s.equal("log after UpdateStatus", s.must(s.store.UpdateStatus(s.ctx, pkg)).(*api.Package).Status.BuildLog, "why")
}

func (s *suite) coreKinds() {
	secret := create(s, &corev1.Secret{ObjectMeta: s.meta("s"), Data: map[string][]byte{"key": {1, 2}}})
	secret.Data["key"] = []byte{3}
	s.must(s.store.Update(s.ctx, secret))
	s.equal("secret", s.must(s.store.Get(s.ctx, api.KindSecret, s.namespace, "s")).(*corev1.Secret).Data["key"], []byte{3})
	create(s, &corev1.ConfigMap{ObjectMeta: s.meta("s"), Data: map[string]string{"key": "text"}})
	s.equal("configmap",
		s.must(s.store.Get(s.ctx, api.KindConfigMap, s.namespace, "s")).(*corev1.ConfigMap).Data["key"], "text")
}

func (s *suite) list(namespace string) (names []string, version string) {
	objects, version, err := s.store.List(s.ctx, api.KindEnvironment, namespace)
	s.must(nil, err)
	for _, obj := range objects {
		names = append(names, obj.GetNamespace()+"/"+obj.GetName())
	}
	return names, version
}

func (s *suite) lists() {
	elsewhere := s.environment("a")
	elsewhere.Namespace += "-2"
	for _, environment := range []*api.Environment{elsewhere, s.environment("c"), s.environment("b")} {
		create(s, environment)
	}
	want := []string{s.namespace + "/b", s.namespace + "/c", s.namespace + "-2/a"}
	own, _ := s.list(s.namespace)
	s.equal("one namespace", own, want[:2])
	all, _ := s.list("")
	s.equal("all namespaces", slices.DeleteFunc(all, func(name string) bool { return !slices.Contains(want, name) }), want)
}

func (s *suite) watches() {
	create(s, s.environment("before"))
	_, version := s.list(s.namespace)
	elsewhere := s.environment("elsewhere")
	elsewhere.Namespace += "-2"
	create(s, elsewhere)
	watched := create(s, s.environment("watched"))

	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	watcher, err := s.store.Watch(ctx, api.KindEnvironment, s.namespace, version)
	s.must(nil, err)
	watched.Spec.Runtime.Builtin = api.Python
	s.must(s.store.Update(s.ctx, watched))
	s.delete(watched)

	var seen []watch.EventType
	for e := range watcher.ResultChan() {
		if e.Type == watch.Bookmark || ctx.Err() != nil {
			continue
		}
		s.equal("name", e.Object.(api.Object).GetName(), "watched")
		seen = append(seen, e.Type)
		if e.Type == watch.Deleted {
			stop()
		}
	}
	s.equal("events", seen, []watch.EventType{watch.Added, watch.Modified, watch.Deleted})
}

func (s *suite) cacheFollows() {
	before := create(s, s.environment("before"))
	cache, err := store.NewCache(s.ctx, s.store)
	s.must(nil, err)
	s.equal("an earlier object is cached", cache.Lookup(api.KeyOf(before)) != nil, true)

	pkg := create(s, &api.Package{ObjectMeta: s.meta("p"), Spec: api.PackageSpec{
		Environment: api.Reference{Name: "before"}, Deployment: api.LiteralArchive([]byte("code")),
	}})
	s.must(nil, cache.Await(s.ctx, store.Wrote(pkg)))
	s.equal("referrers", len(store.Referrers[*api.Package](cache, api.KeyOf(before))), 1)
	s.delete(pkg)
	s.must(nil, cache.Await(s.ctx, store.Deleted(pkg)))
	s.equal("referrers after delete", len(store.Referrers[*api.Package](cache, api.KeyOf(before))), 0)
	s.must(nil, cache.Await(s.ctx, store.Wrote(pkg)))
}

package executor

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/revision"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/workload"
)

// copyLabel marks the copy of a Secret, ConfigMap or environment as it was when a serving version was loaded.
const copyLabel = "fission.io/last-good-copy"

// record is the value of api.ServingAnnotation. It exists only while the latest version does not serve.
type record struct {
	// Serving is false if no version serves, and the record only keeps the check.
	Serving bool   `json:"serving"`
	Check   string `json:"check,omitempty"`
	// Together says that the latest version may only move along with other functions.
	Together bool `json:"together,omitempty"`
	// Copies are stored as objects of their kind, so that a Secret's values stay in a Secret.
	Copies      []copyName           `json:"copies,omitempty"`
	Environment *api.EnvironmentSpec `json:"environment,omitempty"`
}

type copyName struct {
	Kind api.Kind `json:"kind"`
	Name string   `json:"name"`
	// Copy is "" for an optional object that did not exist.
	Copy string `json:"copy"`
}

func isCopy(obj api.Object) bool { return obj != nil && obj.GetLabels()[copyLabel] != "" }

// contentOf is an object without its metadata, and without what no instance is loaded with.
func contentOf(obj api.Object) api.Object {
	switch obj := obj.(type) {
	case *corev1.Secret:
		return &corev1.Secret{Data: obj.Data}
	case *corev1.ConfigMap:
		return &corev1.ConfigMap{Data: obj.Data, BinaryData: obj.BinaryData}
	case *api.Environment:
		content := &api.Environment{Spec: obj.Spec}
		content.Spec.Poolsize, content.Spec.Builder = 0, api.Builder{}
		return content
	}
	return nil
}

// copyOf names a copy after the original's version. A digest of a Secret's values would give weak ones away.
func copyOf(obj api.Object) api.Object {
	c, identity := contentOf(obj), []any{obj.GetUID(), obj.GetResourceVersion()}
	if environment, ok := c.(*api.Environment); ok {
		identity = []any{obj.GetName(), environment.Spec}
	}
	text, _ := json.Marshal(identity)
	c.SetNamespace(obj.GetNamespace())
	c.SetName(fmt.Sprintf("%s-last-good-%.4x", strings.TrimRight(fmt.Sprintf("%.40s", obj.GetName()), ".-"),
		sha256.Sum256(text)))
	c.SetLabels(map[string]string{copyLabel: "true"})
	return c
}

// keep returns the serving version with a copy of each object that has changed or gone since it was loaded,
// but never of a Secret that has gone: that is revoked, and the result is then another version, or none.
// Of the function's latest spec it takes only the scales, which need no new instance.
func (rs resolver) keep(serving resolution, fn *api.Function) (kept resolution, revoked bool) {
	kept = rs.build(serving.load.Key, fn, serving.source, func(key store.Key) api.Object {
		switch was, is := serving.reads[key], rs.Cache.Lookup(key); {
		case was == nil:
			return nil // It is optional, and was absent.
		case isRevoked(was, is):
			revoked = true
			return is
		case equality.Semantic.DeepEqual(contentOf(was), contentOf(is)):
			return is
		case isCopy(was):
			return was
		default:
			return copyOf(was)
		}
	})
	switch {
	case revoked:
		return kept, true
	case kept.load == nil:
		return serving, false
	}
	kept.load.Version = serving.load.Version
	return kept, false
}

// nameCopies points a load at the copies wherever Kubernetes, and not the agent, reads the values for a pod.
func nameCopies(load *workload.Load, reads map[store.Key]api.Object) {
	rename := func(kind api.Kind, name *string) {
		if obj := reads[store.Key{Kind: kind, Namespace: load.Key.Namespace, Name: *name}]; isCopy(obj) {
			*name = obj.GetName()
		}
	}
	for i, variable := range load.Function.Spec.Env {
		source := variable.ValueFrom.DeepCopy()
		if source != nil && source.SecretKeyRef != nil {
			rename(api.KindSecret, &source.SecretKeyRef.Name)
		} else if source != nil {
			rename(api.KindConfigMap, &source.ConfigMapKeyRef.Name)
		}
		load.Function.Spec.Env[i].ValueFrom = source
	}
	if spec := &load.Function.Spec; spec.Executor() == api.Container {
		spec.Secrets, spec.ConfigMaps = slices.Clone(spec.Secrets), slices.Clone(spec.ConfigMaps)
		for i := range spec.Secrets {
			rename(api.KindSecret, &spec.Secrets[i].Name)
		}
		for i := range spec.ConfigMaps {
			rename(api.KindConfigMap, &spec.ConfigMaps[i].Name)
		}
	}
}

// withScalingOf returns an earlier spec with the scales of the function's latest, if they suit it.
func withScalingOf(fn *api.Function, spec *api.FunctionSpec) *api.Function {
	if spec == &fn.Spec {
		return fn
	}
	scaled := withSpec(fn, workload.WithScaling(*spec, &fn.Spec))
	if fn.Spec.Executor() != spec.Executor() || api.Validate(scaled) != nil {
		return withSpec(fn, *spec)
	}
	return scaled
}

// recordOf is what must be stored for the serving version to start again, with the copies that it names.
func recordOf(f *function) (r *record, copies []api.Object) {
	if f.suspended {
		return &record{Serving: true, Check: f.terms.check, Together: f.terms.group != nil || f.terms.heldBack != nil}, nil
	}
	if upToDate(f) || !hasFallback(f) && f.terms.check == "" {
		return nil, nil
	}
	r = &record{Serving: f.load != nil, Check: f.terms.check, Together: f.terms.group != nil || f.terms.heldBack != nil}
	for _, key := range f.copied {
		switch obj := f.reads[key].(type) {
		case nil:
			r.Copies = append(r.Copies, copyName{key.Kind, key.Name, ""})
		case *api.Environment:
			r.Environment = &obj.Spec
		default:
			copies, r.Copies = append(copies, obj), append(r.Copies, copyName{key.Kind, key.Name, obj.GetName()})
		}
	}
	return r, copies
}

// lookup finds the record's copies in place of the originals. A plain dump has none of Secrets.
func (r *record) lookup(cache *store.Cache) lookup {
	return func(key store.Key) api.Object {
		if key.Kind == api.KindEnvironment && r.Environment != nil {
			name := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
			return copyOf(&api.Environment{ObjectMeta: name, Spec: *r.Environment})
		}
		if key.Kind == api.KindSecret && cache.Metadata(key) == nil {
			return nil // Deleting a Secret revokes its copies too.
		}
		for _, c := range r.Copies {
			if c.Kind != key.Kind || c.Name != key.Name {
				continue
			}
			found := cache.Lookup(store.Key{Kind: key.Kind, Namespace: key.Namespace, Name: c.Copy})
			if c.Copy == "" || isCopy(found) {
				return found
			}
		}
		return cache.Lookup(key)
	}
}

// lastServing finds the revision that served before a restart or a dump. It may be nil.
func lastServing(cache *store.Cache, latest resolution) (found *api.FunctionRevision, r record) {
	fn := latest.object
	revisions := revision.Of(cache, store.KeyOf(fn))
	for _, rev := range slices.Backward(revisions) {
		text, marked := rev.Annotations[api.ServingAnnotation]
		if number := fn.Status.Rollout.ServingRevision; number == rev.Spec.Revision || number == 0 && marked {
			r.Serving = true
			_ = json.Unmarshal([]byte(text), &r) // There is none if the latest version served.
			return rev, r
		}
	}
	// The first release marked nothing, and served the latest revision while there was no newer code.
	if len(revisions) > 0 && (latest.building() || latest.note != nil && latest.note.reason == reasonBuildFailed) {
		return revisions[len(revisions)-1], record{Serving: true}
	}
	return nil, r
}

// recoverState takes up what an earlier executor stored about a function, here or in the installation of a dump.
func recoverState(f *function, rs resolver, latest resolution) {
	fn := latest.object
	if f.key.Name != fn.Name {
		return // Nothing is stored about a pinned revision.
	}
	status := fn.Status.Rollout
	rev, r := lastServing(rs.Cache, latest)
	if r.Serving {
		serveRevision(f, rs, latest, rev, r)
		f.loaded = f.load != nil && (f.version() == status.ServingVersion || rev.Annotations[api.ServingAnnotation] != "")
	}
	if f.terms.justSet {
		return
	}
	if f.terms = (terms{generation: fn.Generation, check: r.Check}); r.Together && f.version() != latest.version() {
		f.terms.heldBack = notef(reasonHeldBack, "it belongs to an apply that did not succeed; apply again")
	}
	if status.FailedVersion == "" || status.FailedVersion != latest.version() {
		return
	}
	if c := meta.FindStatusCondition(fn.Status.Conditions, api.ConditionReady); c != nil && rev == nil {
		serve(f, latest)
		f.failure = &note{c.Reason, c.Message}
	} else if c := meta.FindStatusCondition(fn.Status.Conditions, api.ConditionUpToDate); c != nil {
		f.rejected = map[string]*note{status.FailedVersion: {c.Reason, c.Message}}
	}
}

// serveRevision serves what a revision ran with, as far as its record has kept that.
func serveRevision(f *function, rs resolver, latest resolution, rev *api.FunctionRevision, r record) {
	fn, served := latest.object, latest.object.Status.Rollout.ServingVersion
	// If a Secret changed while no executor ran, only the running instances still have the old values.
	running := slices.ContainsFunc(f.instances, func(i *instance) bool { return i.Version == served })
	if latest.revision == rev.Spec.Revision && r.Copies == nil && r.Environment == nil && !running {
		serve(f, latest) // It is the same, and a start would take much longer if each function were resolved again.
		return
	}
	old := rs.build(f.key, fn, source{&rev.Spec.Function, &rev.Spec.Package, rev.Spec.Revision}, r.lookup(rs.Cache))
	if old.load != nil && running && !old.lacksSecret() {
		old.load.Version = served
	}
	serveOrSuspend(f, old, latest)
	f.withNewData = new(rs.build(f.key, fn, f.source, rs.Cache.Lookup)).version()
}

package executor

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/workload"
)

// copyLabel marks the copy of a Secret, ConfigMap or environment as it was when a serving version was loaded.
const copyLabel = "fission.io/last-good-copy"

// record is the value of api.ServingAnnotation. It exists while the latest version does not serve, and for one
// with a release command, which a restore must not run again.
type record struct {
	// Serving is false if no version serves, and none may until it has passed its check.
	Serving bool `json:"serving"`
	// Check and Together are from releases whose functions had no check of their own, and whose applies stored
	// the functions that they held back.
	Check    string `json:"check,omitempty"`
	Together bool   `json:"together,omitempty"`
	// DataCrashed says that this revision was taken back with the data that the copies stand in for.
	DataCrashed bool `json:"dataCrashed,omitempty"`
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
		content.Spec.Poolsize, content.Spec.PoolGrows, content.Spec.Builder = 0, false, api.Builder{}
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
	kept = rs.build(serving.load.Key, fn, serving.source, func(key api.Key) api.Object {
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
func nameCopies(load *workload.Load, reads map[api.Key]api.Object) {
	rename := func(kind api.Kind, name *string) {
		if obj := reads[api.Key{Kind: kind, Namespace: load.Key.Namespace, Name: *name}]; isCopy(obj) {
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
	state := &f.rollout
	if state.UpToDate() && state.HasFallback() && f.serving.spec.Release != "" {
		return &record{Serving: true}, nil
	}
	if state.UpToDate() || !state.HasFallback() && state.Health != rollout.Withheld {
		return nil, nil
	}
	r = &record{Serving: state.Serving != "" || f.suspended, Check: state.Verdicts[state.Latest.ID].Check}
	if f.suspended {
		return r, nil
	}
	crashed := state.Verdicts[state.Latest.ID].Reason == api.ReasonCrashLoop
	r.DataCrashed = crashed && f.latest.revision == f.serving.revision
	for _, key := range f.serving.copied {
		switch obj := f.serving.reads[key].(type) {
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
	return func(key api.Key) api.Object {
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
			found := cache.Lookup(api.Key{Kind: key.Kind, Namespace: key.Namespace, Name: c.Copy})
			if c.Copy == "" || isCopy(found) {
				return found
			}
		}
		return cache.Lookup(key)
	}
}

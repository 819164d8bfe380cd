package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"fission.local/fission/pkg/server/api"
)

// nothingMore is how an empty Load and an empty FunctionSpec are encoded.
const nothingMore = `[{},{"environment":{},"package":{"packageref":{}},"InvokeStrategy":{"ExecutionStrategy":{}}}]`

// Digest identifies all that an instance is loaded with: every field of the Load and of the
// function's spec, except those of WithScaling. A new field counts once it is set.
func (l *Load) Digest() string {
	rest, spec := *l, WithScaling(l.Function.Spec, &api.FunctionSpec{})
	rest.Version, rest.RequestsPerInstance, rest.Autoscaled = "", 0, false // These follow from the rest.
	rest.Saved = false
	parts := takeFirstFields(&rest, &spec)
	if more, _ := json.Marshal([]any{rest, spec}); string(more) != nothingMore {
		parts = append(parts, json.RawMessage(more))
	}
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(parts) // All of it was decoded from JSON.
	return hex.EncodeToString(digest.Sum(nil)[:12])
}

// WithScaling returns spec with those settings of other that apply without a new instance.
func WithScaling(spec api.FunctionSpec, other *api.FunctionSpec) api.FunctionSpec {
	spec.InvokeStrategy, spec.IdleTimeout = other.InvokeStrategy, other.IdleTimeout
	spec.Concurrency, spec.RetainPods = other.Concurrency, other.RetainPods
	spec.Async, spec.Streaming, spec.Tool = other.Async, other.Streaming, other.Tool
	spec.Check = other.Check
	return spec
}

// takeFirstFields removes the fields that the first release knew, and returns them as it encoded
// them. Never change it: an upgrade adopts running instances by their digest.
func takeFirstFields(l *Load, spec *api.FunctionSpec) []any {
	parts := []any{
		l.Function.UID, l.Key.Name, cmp.Or(l.Code.SHA256(), l.Code.URL), l.Code.Filename,
		take(&spec.Package).FunctionName, take(&spec.Env), l.Function.Spec.Executor(), take(&spec.OnceOnly),
		take(&spec.RequestsPerPod), take(&spec.Resources), take(&spec.PodSpec), l.Grace(),
	}
	if reference := take(&spec.Environment); l.Environment != nil {
		environment := take(&l.Environment).Spec
		environment.Poolsize, environment.PoolGrows, environment.Builder = 0, false, api.Builder{}
		parts = append(parts, reference, environment)
	}
	for _, secret := range take(&l.Secrets) {
		parts = append(parts, "secret", secret.Name, secret.Data)
	}
	for _, configMap := range take(&l.ConfigMaps) {
		parts = append(parts, "configmap", configMap.Name, configMap.Data, configMap.BinaryData)
	}
	l.Key, l.Function, l.Code = Key{}, nil, api.Archive{}
	spec.Secrets, spec.ConfigMaps, spec.FunctionTimeout = nil, nil, 0
	return parts
}

func take[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}

package api

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// RetainStateAnnotation, if it is "true", keeps a function's keyspace when the function is deleted.
const RetainStateAnnotation = "fission.io/state-retain"

// The quotas of a KeyedState that states none, and the most that one may state for a value.
const (
	DefaultStateValueBytes = 256 << 10
	DefaultStateKeys       = 10_000
	MaxStateValueBytes     = 16 << 20
)

// KeyedState gives a function a keyspace: keys with values, which outlast its instances and releases.
// +kubebuilder:object:generate=true
type KeyedState struct {
	// Keyspace is shared by the functions of a namespace that name it. Unset means the function's name.
	Keyspace string `json:"keyspace,omitempty"`
	// DefaultTTL is a duration such as "30m", after which a key expires unless its write states another.
	DefaultTTL string `json:"defaultTTL,omitempty"`
	// MaxValueBytes limits one value. Zero means 262144.
	MaxValueBytes int64 `json:"maxValueBytes,omitempty"`
	// MaxKeys limits the keyspace. Zero means 10000.
	MaxKeys int64 `json:"maxKeys,omitempty"`
	// Backend is kept for Fission's files. An installation has one store.
	Backend string `json:"backend,omitempty"`
	Sticky  Sticky `json:"sticky,omitzero"`
}

// Sticky sends the requests that have the same value in a header or a query parameter to the same instance.
type Sticky struct {
	// Source is "header" or "queryparam".
	Source StickySource `json:"source"`
	Name   string       `json:"name"`
}

// StickySource is the part of a request that has its sticky key.
type StickySource string

// The values of StickySource.
const (
	StickyHeader StickySource = "header"
	StickyQuery  StickySource = "queryparam"
)

// KeyspaceOf names the keyspace that this state gives a function. It is "" for nil.
func (s *KeyedState) KeyspaceOf(function string) string {
	if s == nil {
		return ""
	}
	return cmp.Or(s.Keyspace, function)
}

// ValueBytes is MaxValueBytes, with its default.
func (s *KeyedState) ValueBytes() int64 { return cmp.Or(s.MaxValueBytes, DefaultStateValueBytes) }

// Keys is MaxKeys, with its default.
func (s *KeyedState) Keys() int64 { return cmp.Or(s.MaxKeys, DefaultStateKeys) }

// TTL is DefaultTTL, or zero if keys do not expire.
func (s *KeyedState) TTL() time.Duration {
	ttl, _ := ParseTTL(s.DefaultTTL)
	return ttl
}

// ParseTTL reads how long a key lasts: a duration such as "300s" or "7d", or "0" for ever.
func ParseTTL(text string) (_ time.Duration, valid bool) {
	ttl, err := time.ParseDuration(text)
	if err != nil {
		ttl = Duration(text).Or(0)
		return ttl, ttl > 0 && ttl <= MaxWorkflowDuration
	}
	return ttl, ttl >= 0
}

// IsKeyspaceName reports whether a keyspace may have this name.
func IsKeyspaceName(name string) bool {
	valid, _ := regexp.MatchString(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`, name)
	return valid && len(name) <= validation.DNS1123LabelMaxLength
}

func (s *FunctionSpec) validateState(path *field.Path) field.ErrorList {
	state := s.State
	if state == nil {
		return nil
	}
	_, validTTL := ParseTTL(cmp.Or(state.DefaultTTL, "0"))
	return slices.Concat(
		check(s.Executor() != Container, path, field.OmitValueType{}, "a container function cannot have keyed state"),
		check(s.Site == nil, path, field.OmitValueType{}, "a site is served as files, and has no instance"),
		check(state.Keyspace == "" || IsKeyspaceName(state.Keyspace), path.Child("keyspace"), state.Keyspace,
			`use up to 63 lower-case letters, digits, "-" and ".", with a letter or digit at each end`),
		check(validTTL, path.Child("defaultTTL"), state.DefaultTTL, "must be a duration such as 30m or 7d"),
		check(state.MaxValueBytes >= 0 && state.MaxValueBytes <= MaxStateValueBytes, path.Child("maxValueBytes"),
			state.MaxValueBytes, "must be from 1 to 16777216"),
		check(state.MaxKeys >= 0, path.Child("maxKeys"), state.MaxKeys, "must not be negative"),
		state.Sticky.validate(path.Child("sticky")))
}

func (s Sticky) validate(path *field.Path) field.ErrorList {
	if s == (Sticky{}) {
		return nil
	}
	isToken, _ := regexp.MatchString("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$", s.Name)
	return slices.Concat(
		check(s.Source == StickyHeader || s.Source == StickyQuery, path.Child("source"), s.Source,
			`must be "header" or "queryparam"`),
		check(isToken || s.Source != StickyHeader && s.Name != "", path.Child("name"), s.Name,
			"must name the header or the query parameter"))
}

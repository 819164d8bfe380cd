package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
)

// OriginAnnotation holds an Origin as JSON. A command puts it on the functions and packages that it changes, and
// the server passes it on to their next revision.
const OriginAnnotation = "fission.io/origin-v1"

// Origin says which command a revision came from. Its times are microseconds since 1970, and serve as identities.
type Origin struct {
	// At is when the command wrote. It is later than that of the origins which it replaces.
	At int64 `json:"at"`
	// Deploy is the same for all revisions of one deploy or one run of "fission dev", and for what builds on them.
	Deploy int64 `json:"deploy,omitempty"`
	// Save is set by "fission dev", each of whose saves takes the place of the one before.
	Save bool `json:"save,omitempty"`
	// Restores is the revision that a rollback went back to, from which the next rollback goes on.
	Restores int `json:"restores,omitempty"`
	// Undoes is the Deploy that "fission rollback" took back.
	Undoes int64 `json:"undoes,omitempty"`
}

// OriginOf is zero for an object that has none.
func OriginOf(obj Object) (origin Origin) {
	_ = json.Unmarshal([]byte(obj.GetAnnotations()[OriginAnnotation]), &origin)
	return origin
}

// Mark gives an object this origin. The zero Origin marks nothing.
func (o Origin) Mark(obj Object) {
	if o == (Origin{}) {
		return
	}
	text, _ := json.Marshal(o) // It has only plain fields.
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[OriginAnnotation] = string(text)
	obj.SetAnnotations(annotations)
}

// Next is the origin of the revision that follows one of this origin, given the function and its package.
// Their marks count only once, as a command that sets none leaves them in place.
func (o Origin) Next(marked ...Object) Origin {
	next := Origin{At: o.At, Deploy: o.Deploy}
	for _, obj := range marked {
		if origin := OriginOf(obj); origin.At > next.At {
			next = origin
		}
	}
	return next
}

// Replaces reports whether a revision is a later save of the same run of "fission dev" as another, and has not failed.
func (r *FunctionRevision) Replaces(earlier *FunctionRevision) bool {
	if r.Spec.Revision <= earlier.Spec.Revision || r.Failed() {
		return false
	}
	ours, theirs := OriginOf(r), OriginOf(earlier)
	return ours.Save && theirs.Save && ours.Deploy == theirs.Deploy
}

// Failed reports whether the revision has been found not to work.
func (r *FunctionRevision) Failed() bool { return r.Annotations[FailedAnnotation] != "" }

// EnvFileVersionAnnotation is on the Secret of "deploy --env-file", and holds the EnvFileVersion of its values.
const EnvFileVersionAnnotation = "fission.io/env-file-version"

// EarlierEnvFile names the Secret that keeps the values of a version once the Secret of an env file has others.
func EarlierEnvFile(secret, version string) string {
	return fmt.Sprintf("%s-earlier-%s", secret, cmp.Or(version, "first"))
}

package workload

import (
	"cmp"

	"fission.local/fission/pkg/server/api"
)

// Content identifies a load's code. What a URL without a checksum gives may change with each version.
func (l *Load) Content() string { return cmp.Or(l.Code.SHA256(), l.Version+" "+l.Code.URL) }

// Settings digests all that an instance is loaded with, but for its code and its function's uid.
func (l *Load) Settings() string {
	rest := *l
	rest.Code, rest.Function = api.Archive{}, &api.Function{Spec: l.Function.Spec}
	return rest.Digest()
}

// Follows reports whether a load may start from what an earlier one has left. It must be of the same function, with the
// same settings and, unless both are saves, the same code. A function is first loaded without a uid.
func (l *Load) Follows(earlier *Load) bool {
	uid := earlier.Function.UID
	return l.Key == earlier.Key && (uid == "" || uid == l.Function.UID) &&
		(l.Content() == earlier.Content() || l.Saved && earlier.Saved) && l.Settings() == earlier.Settings()
}

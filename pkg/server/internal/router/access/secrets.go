package access

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/table"
)

// text is a Secret's value without what saving it in a file may have added: a byte order mark and a line ending.
func text(value []byte) string {
	return strings.TrimRight(strings.TrimPrefix(string(value), "\uFEFF"), "\r\n")
}

// Keys is table.Access's field of that name. Unusable lists the callers whose key is empty, cannot
// be sent in a header, or is another caller's too, so that it would not tell who is calling.
func Keys(secret *corev1.Secret) (keys map[string]string, unusable []string) {
	callers := map[string][]string{}
	for caller, value := range secret.Data {
		key := strings.TrimSpace(text(value))
		callers[key] = append(callers[key], caller)
	}
	keys = map[string]string{}
	for key, names := range callers {
		if len(names) == 1 && fitsHeader(key) && fitsHeader(names[0]) {
			keys[table.Digest(key)] = names[0]
		} else {
			unusable = append(unusable, names...)
		}
	}
	slices.Sort(unusable)
	return keys, unusable
}

// Account reads the login's Secret, which may be nil.
func Account(secret *corev1.Secret) table.Login {
	if secret == nil {
		return table.Login{}
	}
	username, password := text(secret.Data["username"]), text(secret.Data["password"])
	if username == "" || password == "" {
		return table.Login{}
	}
	return table.Login{Digest: table.Digest(username, password)}
}

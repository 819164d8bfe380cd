package api

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// urlPassword matches from the colon after a user's name to the last "@", since a password may hold any character.
var urlPassword = regexp.MustCompile(`(?s)^((?:[^:/@]+://)?[^:/@]*):(?:[^/]|/[^/]).*@`)

// WithoutCredentials returns a copy of the metadata that has no password, token or private key,
// and the keys that held one. A URL keeps all but its password.
func (s *MessageQueueTriggerSpec) WithoutCredentials() (metadata map[string]string, held []string) {
	metadata = maps.Clone(s.Metadata)
	for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
		value := s.Metadata[key]
		switch {
		case value != "" && isCredentialKey(key):
			delete(metadata, key)
		case urlPassword.MatchString(value):
			metadata[key] = urlPassword.ReplaceAllString(value, "$1@")
		default:
			continue
		}
		held = append(held, key)
	}
	return metadata, held
}

func isCredentialKey(key string) bool {
	return slices.Contains([]string{"password", "keypassword", "token", "creds", "key", "tls.key"},
		strings.ToLower(strings.ReplaceAll(key, "_", "")))
}

package buildvars

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// LooksSecret judges a variable by its name, or by a password in its URL.
func LooksSecret(name, value string) bool {
	secret := regexp.MustCompile(`(?i)SECRET|TOKEN|PASSW|PRIVATE|CREDENTIAL|(^|_)(API)?(KEY|PASS|PAT|AUTH|IDENT|SALT)$`)
	return !MayBePublic(name) && (secret.MatchString(name) || len(loginOf(value)) > 0)
}

// loginOf returns the secret part of a URL, as it is written and as it is meant.
func loginOf(value string) []string {
	match := regexp.MustCompile(`://(?:[^/:@\s]*:)?([^/\s]+)@`).FindStringSubmatch(value)
	if match == nil {
		return nil
	}
	meant, _ := url.PathUnescape(match[1])
	return []string{match[1], meant}
}

// Secrets are the texts that must reach no log and no archive, longest first.
type Secrets []string

// Secrets leaves out the values that only say where a registry is or who logs in, as lock files hold those.
func (v Values) Secrets() (secrets Secrets) {
	const shortest = 4
	harmless := regexp.MustCompile(`(?i)(^|_)(URL|HOST|PORT|REGISTRY|INDEX|SERVER|USER|USERNAME|SCOPE|DIR|PATH|ENV)$`)
	for name, value := range v.Logins {
		parts := loginOf(value)
		if len(parts) == 0 && !harmless.MatchString(name) {
			parts = strings.Fields(value)
		}
		for _, part := range parts {
			if len(part) >= shortest {
				secrets = append(secrets, part, url.QueryEscape(part), base64.RawStdEncoding.EncodeToString([]byte(part)))
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

// Hide replaces each secret in a text with as many letters, which leaves a URL or a compiled file valid.
func (s Secrets) Hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, strings.Repeat("x", len(secret)))
	}
	return text
}

// HideIn does the same to the files in a folder, and returns those that had one. It spares a secret that could as
// well be an ordinary word of some program.
func (s Secrets) HideIn(root string) (changed []string, err error) {
	s = slices.DeleteFunc(slices.Clone(s), func(secret string) bool {
		return len(secret) < 8 || len(secret) < 16 && !strings.ContainsAny(secret, "0123456789")
	})
	if len(s) == 0 {
		return nil, nil
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil || !slices.ContainsFunc(s, func(one string) bool { return bytes.Contains(content, []byte(one)) }) {
			return err
		}
		name, _ := filepath.Rel(root, path)
		changed = append(changed, name)
		// The file is replaced and not written to, since it may be a link into a package manager's store.
		return renameio.WriteFile(path, []byte(s.Hide(string(content))), 0o644, renameio.WithTempDir(filepath.Dir(path)))
	})
	return changed, err
}

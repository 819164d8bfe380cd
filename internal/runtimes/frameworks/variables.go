package frameworks

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
)

// Key is the secret with which a framework signs and encrypts. Projects keep it out of git, so no archive has it.
type Key struct {
	Variable, Prefix string
	// Unless is a variable through which the framework finds its key by itself.
	Unless string
}

// VariablesFor returns those of the row's variables that a function's own do not set. An app with lasting data gets
// a key that is kept with that data, and so lasts as long as what it protects.
func (r Row) VariablesFor(own map[string]string) map[string]string {
	variables := map[string]string{}
	maps.Copy(variables, r.Variables)
	if dir := own["FISSION_DATA_DIR"]; dir != "" && r.Key.Variable != "" && own[r.Key.Variable]+own[r.Key.Unless] == "" {
		// Without it, the framework says that its key is missing.
		if key, err := keptKey(filepath.Join(dir, ".fission-key-v1")); err == nil {
			variables[r.Key.Variable] = r.Key.Prefix + key
		}
	}
	maps.DeleteFunc(variables, func(name, _ string) bool { return own[name] != "" })
	return variables
}

// keptKey gives the same key to processes that start at the same time, since only one link can succeed.
func keptKey(path string) (string, error) {
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return string(key), err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // It never fails.
	_, err = file.WriteString(base64.StdEncoding.EncodeToString(secret))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if err := os.Link(file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	key, err := os.ReadFile(path)
	return string(key), err
}

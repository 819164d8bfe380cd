package podagent

import (
	"errors"
	"os"
	"path/filepath"
)

// With cgroup v2, running out of memory kills the whole container. The pod's volumes stay, and if that happened during
// a load, the pod returns to its pool. So each load first notes whose files it places, for the next agent to remove.

func (l location) tenantFile() string { return filepath.Join(l.code, "tenant") }

func (l location) recordTenant(namespace string) error {
	return os.WriteFile(l.tenantFile(), []byte(namespace), 0o600)
}

// removeTenantFiles removes the Secrets and ConfigMaps of the last function that was loaded.
func (l location) removeTenantFiles() error {
	namespace, _ := os.ReadFile(l.tenantFile())
	if name := string(namespace); !filepath.IsLocal(name) || name == "." {
		return nil
	}
	return errors.Join(
		os.RemoveAll(filepath.Join(l.secrets, string(namespace))), os.RemoveAll(filepath.Join(l.configs, string(namespace))))
}

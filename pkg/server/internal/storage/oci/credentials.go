package oci

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/internal/storage/store"
)

// credentials lists the pull secrets' logins for a repository, or else the anonymous one.
// It never reads the Docker config of the server's own machine.
func (im *Images) credentials(s source, repository name.Repository) (found []authn.Authenticator, _ error) {
	for _, named := range s.ImagePullSecrets {
		secret := store.Get[*corev1.Secret](im.Cache, s.Namespace, named.Name)
		if secret == nil {
			return nil, fmt.Errorf("the pull secret %q does not exist in namespace %q", named.Name, s.Namespace)
		}
		var config struct {
			Auths map[string]authn.AuthConfig `json:"auths"`
		}
		// The decoder's errors are left out, as they may quote the secret.
		if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil &&
			json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths) != nil {
			return nil, fmt.Errorf("the pull secret %q has no Docker config under the key %s",
				named.Name, corev1.DockerConfigJsonKey)
		}
		for _, address := range slices.Sorted(maps.Keys(config.Auths)) {
			if covers(address, repository) {
				found = append(found, authn.FromConfig(config.Auths[address]))
			}
		}
	}
	if len(found) == 0 {
		found = append(found, authn.Anonymous)
	}
	return found, nil
}

// covers reads an address of a Docker config, such as "ghcr.io/team" or "https://index.docker.io/v1/".
func covers(address string, repository name.Repository) bool {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	host, folder, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/")
	registry, err := name.NewRegistry(host, name.StrictValidation)
	return err == nil && registry.RegistryStr() == repository.RegistryStr() &&
		(folder == "" || folder == "v1" || folder == "v2" || strings.HasPrefix(repository.RepositoryStr()+"/", folder+"/"))
}

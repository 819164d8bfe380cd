package server

import (
	"crypto/rand"
	"path/filepath"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/keyed"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	keyedFile       = "keyed-v1.db"
	keyedStream     = "keyed"
	keyedSecretFile = "keyed-secret-v1.json"
)

// newState returns a service whose Store the caller closes.
func (in installation) newState(parts controllerParts, inUse func(*api.FunctionRevision) bool) *keyed.Service {
	place := durable.File(filepath.Join(parts.dir, keyedFile))
	if parts.cluster != nil {
		place = durable.Stream(*parts.cluster, keyedStream, in.Limits.StateBytes)
	}
	return &keyed.Service{
		Store: keyed.NewStore(place, in.Limits.StateBytes), Cache: parts.cache, Secret: in.stateSecret, InUse: inUse,
	}
}

func (in installation) grantState(fn *api.Function) *workload.StateAccess {
	return keyed.Grant(in.controller.URL, in.stateSecret, fn)
}

// lastingSecret is for an embedded server, whose components get a new token at each start.
func lastingSecret(dir string) (secret string, _ error) {
	file := statefile.File{Folder: statefile.Local(dir), Name: keyedSecretFile}
	if err := file.Read(&secret); err != nil || secret != "" {
		return secret, err
	}
	secret = rand.Text()
	return secret, file.Write(secret)
}

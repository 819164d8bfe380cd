package server

import (
	"crypto/rand"
	"path/filepath"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/keyed"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	keyedFile       = "keyed-v1.db"
	keyedSecretFile = "keyed-secret-v1.json"
)

// keyedStream takes the limits with their defaults.
func keyedStream(cluster nats.Cluster, limits Limits) durable.Place {
	return durable.Stream(cluster, "keyed", limits.StateBytes)
}

// newState returns a service whose Store the caller closes.
func (in installation) newState(parts controllerParts, inUse func(*api.FunctionRevision) bool) *keyed.Service {
	place := durable.File(filepath.Join(parts.dir, keyedFile))
	if parts.cluster != nil {
		place = keyedStream(*parts.cluster, in.Limits)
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

func (s shared) copyState(dir string) error {
	return durable.Copy(keyedStream(*s.cluster, Limits{}.WithDefaults()), filepath.Join(dir, keyedFile))
}

package server

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/storage/bucket"
)

// StorageJob configures the pod that tries shared storage before an installation uses it.
type StorageJob struct {
	SharedStorage
	PrefixClaim
	// NATSSingleServer accepts a NATS that is no cluster, and so can lose what it has acknowledged.
	NATSSingleServer bool `json:"natsSingleServer,omitempty"`
}

// PrefixClaim says when an installation may claim a prefix that holds data.
type PrefixClaim struct {
	// InUse is set if the installation has been using the prefix. Earlier releases marked no owner.
	InUse bool `json:"inUse,omitempty"`
	// TakeOver claims the prefix from any other installation.
	TakeOver bool `json:"takeOver,omitempty"`
}

// installationID is the UID of the components' namespace, which lasts exactly as long as the installation's data.
func installationID(ctx context.Context, client *kube.Client) (string, error) {
	namespace, err := kube.Core[*corev1.Namespace](client, "namespaces").Get(ctx, "", kube.Namespace)
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// apply fails unless the prefix is the installation's own afterwards.
func (c PrefixClaim) apply(b *bucket.Bucket) error {
	err := b.CheckOwner()
	if errors.Is(err, bucket.ErrNoOwner) && !c.InUse {
		err = checkUnused(b)
	}
	switch foreign := errors.Is(err, bucket.ErrForeign); {
	case errors.Is(err, bucket.ErrNoOwner), foreign && c.TakeOver:
		if err := b.Claim(); err != nil {
			return err
		}
		return b.CheckOwner() // Another installation may have claimed it at the same moment.
	case foreign:
		return fmt.Errorf("%w\nGive each installation a prefix of its own with --archives. "+
			"If the other one is gone for good, run: fission install --take-over-archives", err)
	}
	return err
}

// checkUnused returns ErrNoOwner for an unmarked prefix that holds nothing to lose.
func checkUnused(b *bucket.Bucket) error {
	for _, folder := range []string{archivesFolder, logsFolder, requestsFolder} {
		objects, err := b.Folder(folder).List()
		if err != nil {
			return err
		}
		if len(objects) > 0 {
			return fmt.Errorf("%s: %w (it holds %s already)", b, bucket.ErrForeign, folder)
		}
	}
	return bucket.ErrNoOwner
}

package source

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// RemoveCredentials takes the passwords and keys out of the queue triggers' metadata.
func RemoveCredentials(s *snapshot.Snapshot) {
	for _, entry := range s.Entries {
		trigger, ok := entry.Object.(*api.MessageQueueTrigger)
		if !ok {
			continue
		}
		if metadata, keys := trigger.Spec.WithoutCredentials(); len(keys) > 0 {
			trigger.Spec.Metadata, entry.Original = metadata, nil
			entry.Note("it was dumped without --secrets, and lacks the credentials in its metadata %s", strings.Join(keys, ", "))
			s.Warn("without --secrets, the dump lacks the credentials in the metadata %s of %s",
				strings.Join(keys, ", "), entry.ID)
		}
	}
}

// AddLogin adds the Secret of the router's login, which no object names. Namespace is the dump's, or "".
func AddLogin(ctx context.Context, s *snapshot.Snapshot, get Get, namespace string, secrets bool) error {
	if s.Exposure == nil || s.Exposure.RouterLogin == "" {
		return nil
	}
	id := snapshot.ID{Kind: api.KindSecret}
	id.Namespace, id.Name, _ = strings.Cut(s.Exposure.RouterLogin, "/")
	if s.Objects()[id] != nil || namespace != "" && namespace != id.Namespace {
		return nil
	}
	if !secrets {
		s.Warn("the router's login uses %s, which is not in the dump without --secrets", id)
		return nil
	}
	secret, err := get(ctx, id)
	if apierrors.IsNotFound(err) {
		s.Warn("the router's login uses %s, which does not exist", id)
		return nil
	} else if err != nil {
		return err
	}
	s.Entries = append(s.Entries, snapshot.NewEntry(secret))
	return nil
}

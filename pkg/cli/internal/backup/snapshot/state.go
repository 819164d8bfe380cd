package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
)

const statePrefix, stateSuffix = "state/", ".jsonl"

// Keyspace is keyed state, as api.Client.ExportKeyspace gives it.
type Keyspace struct {
	api.Reference
	Content
}

func (w *writer) state(ctx context.Context, all []Keyspace) error {
	for _, keyspace := range all {
		name := statePrefix + keyspace.Namespace + "/" + keyspace.Name + stateSuffix
		if err := w.records(ctx, name, keyspace.Content); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) state() error {
	for strings.HasPrefix(r.member.Name, statePrefix) {
		var keyspace Keyspace
		names := strings.TrimSuffix(strings.TrimPrefix(r.member.Name, statePrefix), stateSuffix)
		keyspace.Namespace, keyspace.Name, _ = strings.Cut(names, "/")
		isSame := func(other Keyspace) bool { return other.Reference == keyspace.Reference }
		if len(validation.IsDNS1123Label(keyspace.Namespace)) > 0 || !api.IsKeyspaceName(keyspace.Name) ||
			slices.ContainsFunc(r.snapshot.State, isSame) {
			return fmt.Errorf("%q is not the one copy of a keyspace", r.member.Name)
		}
		sum, content, err := r.spool.AddData(r.tar)
		if err != nil {
			return err
		}
		keyspace.Content = content
		r.snapshot.State = append(r.snapshot.State, keyspace)
		fmt.Fprintf(&r.summed, "%s  %s\n", sum, r.member.Name)
		if err := r.next(); err != nil {
			return err
		}
	}
	return nil
}

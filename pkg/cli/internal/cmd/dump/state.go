package dump

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// readState copies each keyspace, with its versions and times of expiry.
func (o *dumpOptions) readState(ctx context.Context, s *snapshot.Snapshot) error {
	if s.Exposure == nil { // The source is no installation that this program speaks with.
		return nil
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	kept, err := client.ListKeyspaces(ctx, o.namespace)
	if err != nil || len(kept) == 0 {
		return err
	}
	if o.noData {
		s.Warn("with --no-data, the dump lacks %s", counted(len(kept), "keyspace"))
		return nil
	}
	return o.IO.Step("Copying "+counted(len(kept), "keyspace"), func() error {
		for _, keyspace := range kept {
			saved := snapshot.Keyspace{Reference: keyspace.Reference()}
			lines, err := client.ExportKeyspace(ctx, saved.Reference)
			if err == nil {
				_, saved.Content, err = o.spool.AddData(lines)
				lines.Close()
			}
			if err != nil {
				return fmt.Errorf("keyspace %s/%s: %w\nTo save all else, add --no-data", saved.Namespace, saved.Name, err)
			}
			s.State = append(s.State, saved)
		}
		return nil
	})
}

func stateSummary(s *snapshot.Snapshot) []string {
	if len(s.State) == 0 {
		return nil
	}
	return []string{counted(len(s.State), "keyspace")}
}

// restoreState comes before the objects, so that no function starts without its keys. It does its work once.
func (o *restoreOptions) restoreState(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	if len(s.State) == 0 || o.stateRestored {
		return nil
	}
	o.stateRestored = true
	var kept []string
	defer func() { o.warnOfKeptState(kept) }()
	return o.IO.Step("Restoring "+stateSummary(s)[0], func() error {
		for _, keyspace := range s.State {
			lines, err := keyspace.Open(ctx)
			if err != nil {
				return err
			}
			err = client.ImportKeyspace(ctx, keyspace.Reference, o.overwriteData, lines)
			lines.Close()
			if name := keyspace.Namespace + "/" + keyspace.Name; apierrors.IsAlreadyExists(err) {
				kept = append(kept, name)
			} else if err != nil {
				return fmt.Errorf("keyspace %s: %w\nNo object was written. Restore again to go on", name, err)
			}
		}
		return nil
	})
}

func (o *restoreOptions) warnOfKeptState(names []string) {
	if len(names) > 0 {
		o.IO.Warnf("these keyspaces have keys here already, and stay as they are: %s\n"+
			"To replace them with the dump's, add --overwrite-data", strings.Join(names, ", "))
	}
}

// notePlannedState is for a dry run.
func (o *restoreOptions) notePlannedState(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	if len(s.State) == 0 {
		return nil
	}
	existing, err := client.ListKeyspaces(ctx, o.namespace)
	var names []string
	for _, here := range existing {
		if slices.ContainsFunc(s.State, func(saved snapshot.Keyspace) bool { return saved.Reference == here.Reference() }) {
			names = append(names, here.Namespace+"/"+here.Name)
		}
	}
	o.IO.Notef("The dump also has %s", stateSummary(s)[0])
	if len(names) > 0 && o.overwriteData {
		o.IO.Warnf("it would overwrite the keyspaces: %s", strings.Join(names, ", "))
	} else {
		o.warnOfKeptState(names)
	}
	return err
}

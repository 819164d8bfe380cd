// Package source reads the state of running installations: ours, an old controller's, or a
// Fission's in a Kubernetes cluster.
package source

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Installation reads the fission.io objects of a namespace, or of all if it is "", from one of ours.
func Installation(ctx context.Context, client *api.Client, namespace string) (s *snapshot.Snapshot, err error) {
	// The kinds are not listed at one instant. If the functions are the same before and after, no change has
	// touched one of them together with its package or routes.
	for range 5 {
		before, err := client.Objects(api.KindFunction).List(ctx, namespace)
		if err != nil {
			return nil, err
		}
		if s, err = listWith(ctx, client, namespace, before); err != nil {
			return nil, err
		}
		_, _ = client.Apply(ctx, nil, api.DryRun) // It waits for a change that is being stored, if the server has those.
		after, err := client.Objects(api.KindFunction).List(ctx, namespace)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(before, after, sameSpec) {
			return s, AddStored(ctx, client, s)
		}
	}
	s.Warn("functions kept changing during the dump, so one may be saved with the code of its next update")
	return s, AddStored(ctx, client, s)
}

func sameSpec(a, b api.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

// listWith makes a snapshot of functions and all other kinds.
func listWith(
	ctx context.Context, client *api.Client, namespace string, functions []api.Object,
) (*snapshot.Snapshot, error) {
	kinds := slices.DeleteFunc(api.Kinds(), snapshot.IsSetting)
	lists := make([][]api.Object, len(kinds))
	group, ctx := errgroup.WithContext(ctx)
	for i, kind := range kinds {
		lists[i] = functions
		if kind != api.KindFunction {
			group.Go(func() (err error) {
				lists[i], err = client.Objects(kind).List(ctx, namespace)
				return err
			})
		}
	}
	err := group.Wait()
	s := snapshot.New(snapshot.Own)
	for _, obj := range slices.Concat(lists...) {
		s.Entries = append(s.Entries, snapshot.NewEntry(obj.DeepCopyObject().(api.Object)))
	}
	return s, err
}

// AddStored finds the content that a snapshot lacks in an installation's archive service. Asking
// for each also has it checked, and keeps it from being collected before it is read.
func AddStored(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	for _, entry := range s.Entries {
		for _, archive := range snapshot.ArchivesOf(entry.Object) {
			id := archive.SHA256()
			if _, valid := api.StoredArchive(id).StoredID(); !valid || s.Has(*archive) {
				continue
			}
			info, err := client.KeepArchive(ctx, id)
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return fmt.Errorf("looking for the archive of %s: %w", entry.ID, err)
			}
			s.Archives[id] = snapshot.Content{Size: info.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
				return client.DownloadArchive(ctx, id)
			}}
		}
	}
	return nil
}

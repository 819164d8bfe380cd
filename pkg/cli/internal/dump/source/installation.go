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

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Installation reads the fission.io objects of a namespace, or of all if it is "", from one of ours.
func Installation(ctx context.Context, client *api.Client, namespace string) (s *snapshot.Snapshot, err error) {
	// The kinds are not listed at one instant, so an update may replace a package in between.
	for range 3 {
		if s, err = listAll(ctx, client, namespace); err != nil {
			return nil, err
		}
		if !lacksPackage(s) {
			break
		}
	}
	return s, AddStored(ctx, client, s)
}

func listAll(ctx context.Context, client *api.Client, namespace string) (*snapshot.Snapshot, error) {
	kinds := slices.DeleteFunc(api.Kinds(), snapshot.IsSetting)
	lists := make([][]*snapshot.Entry, len(kinds))
	group, ctx := errgroup.WithContext(ctx)
	for i, kind := range kinds {
		group.Go(func() error {
			objects, err := client.Objects(kind).List(ctx, namespace)
			for _, obj := range objects {
				lists[i] = append(lists[i], snapshot.NewEntry(obj))
			}
			return err
		})
	}
	err := group.Wait()
	s := snapshot.New(snapshot.Own)
	s.Entries = slices.Concat(lists...)
	return s, err
}

func lacksPackage(s *snapshot.Snapshot) bool {
	objects := s.Objects()
	return slices.ContainsFunc(s.Entries, func(entry *snapshot.Entry) bool {
		return slices.ContainsFunc(snapshot.Needs(entry.Object), func(id snapshot.ID) bool {
			return id.Kind == api.KindPackage && objects[id] == nil
		})
	})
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

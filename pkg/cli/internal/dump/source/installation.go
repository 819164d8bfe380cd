// Package source reads the state of running installations: ours, an old controller's, or a
// Fission's in a Kubernetes cluster.
package source

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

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
		return slices.ContainsFunc(snapshot.Needs(entry.Object), func(id snapshot.ID) bool { return id.Kind == api.KindPackage && objects[id] == nil })
	})
}

// AddStored offers a snapshot what an installation's archive service holds, for the content that it lacks.
func AddStored(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	stored, err := client.ListArchives(ctx)
	if err != nil {
		return fmt.Errorf("listing archives: %w", err)
	}
	for _, info := range stored {
		if _, has := s.Archives[info.ID]; !has {
			s.Archives[info.ID] = snapshot.Content{Size: info.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
				return client.DownloadArchive(ctx, info.ID)
			}}
		}
	}
	return nil
}

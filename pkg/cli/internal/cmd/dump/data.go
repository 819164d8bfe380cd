package dump

import (
	"context"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// readData copies the data of each app. It comes after the objects, so the data is no older than the code: migrations
// are written for that order.
func (o *dumpOptions) readData(ctx context.Context, s *snapshot.Snapshot) error {
	if s.Exposure == nil { // The source is no installation that this program speaks with.
		return nil
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	kept, err := client.ListData(ctx, o.namespace, false)
	if err != nil || len(kept) == 0 {
		return err
	}
	if o.noData {
		s.Warn("with --no-data, the dump lacks the data of %s", counted(len(kept), "app"))
		return nil
	}
	return o.IO.DetailedStep("Copying the data of "+counted(len(kept), "app"), func(progress snapshot.Progress) error {
		for _, data := range kept {
			progress("%s", data.Name)
			reader, writer := io.Pipe()
			go func() { writer.CloseWithError(client.ExportData(ctx, data.Reference(), writer)) }()
			_, content, err := o.spool.AddData(reader)
			reader.Close()
			if err == nil {
				s.Data = append(s.Data, snapshot.Data{App: data.Reference(), Content: content})
			} else if !apierrors.IsNotFound(err) {
				return fmt.Errorf("the data of %s/%s: %w\nTo save all else, add --no-data", data.Namespace, data.Name, err)
			}
		}
		return nil
	})
}

func dataSummary(s *snapshot.Snapshot) (parts []string) {
	var size int64
	for _, data := range s.Data {
		size += data.Size
	}
	if len(s.Data) > 0 {
		parts = append(parts, fmt.Sprintf("the data of %s (%s)", counted(len(s.Data), "app"), term.Size(size)))
	}
	return parts
}

// restoreData comes before the objects, so that no app starts without its data. It does its work once.
func (o *restoreOptions) restoreData(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	if len(s.Data) == 0 || o.dataRestored {
		return nil
	}
	var kept []string
	err := o.IO.DetailedStep("Restoring "+dataSummary(s)[0], func(progress snapshot.Progress) error {
		objects := s.Objects()
		for _, data := range s.Data {
			progress("%s", data.App.Name)
			content, err := data.Open(ctx)
			if err != nil {
				return err
			}
			fn, _ := objects[data.App.Key(api.KindFunction)].(*api.Function)
			err = client.ImportData(ctx, data.App, volumeFor(data, fn), o.overwriteData, content)
			content.Close()
			if name := data.App.Namespace + "/" + data.App.Name; apierrors.IsAlreadyExists(err) {
				kept = append(kept, name)
			} else if err != nil {
				return fmt.Errorf("the data of %s: %w\nNo object was written. Restore again to go on", name, err)
			}
		}
		return nil
	})
	if len(kept) > 0 {
		o.warnOfKeptData(kept)
	}
	o.dataRestored = true
	return err
}

func (o *restoreOptions) warnOfKeptData(names []string) {
	o.IO.Warnf("there is data here already, which stays as it is, of: %s\n"+
		"To replace it with the dump's, add --overwrite-data", strings.Join(names, ", "))
}

// notePlannedData is for a dry run.
func (o *restoreOptions) notePlannedData(ctx context.Context, client *api.Client, s *snapshot.Snapshot) error {
	if len(s.Data) == 0 {
		return nil
	}
	existing, err := client.ListData(ctx, o.namespace, false)
	var names []string
	for _, here := range existing {
		for _, data := range s.Data {
			if data.App == here.Reference() {
				names = append(names, here.Namespace+"/"+here.Name)
			}
		}
	}
	o.IO.Notef("The dump also has %s", dataSummary(s)[0])
	if len(names) > 0 && o.overwriteData {
		o.IO.Warnf("it would overwrite the data of: %s", strings.Join(names, ", "))
	} else if len(names) > 0 {
		o.warnOfKeptData(names)
	}
	return err
}

// volumeFor is what the function states. Without a size, it leaves the data room to double. Fn may be nil.
func volumeFor(data snapshot.Data, fn *api.Function) (volume api.DataVolume) {
	if fn != nil {
		volume = fn.Spec.Data
	}
	if usual := resource.MustParse(api.DefaultDataSize); volume.Size == "" && 2*data.Size > usual.Value() {
		volume.Size = fmt.Sprintf("%dGi", (2*data.Size)>>30+1)
	}
	return volume
}

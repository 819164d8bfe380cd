package snapshot

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
)

const (
	dataPrefix, dataSuffix = "data/", ".tar"
	// MaxDataBytes is the limit on the data of one app.
	MaxDataBytes = 1 << 40
)

// Data is what an app has written, as api.Client.ExportData gives it.
type Data struct {
	App api.Reference
	Content
}

func (d Data) member() string { return dataPrefix + d.App.Namespace + "/" + d.App.Name + dataSuffix }

// AddData copies an app's data.
func (s *Spool) AddData(content io.Reader) (sum string, _ Content, err error) {
	return s.add(content, MaxDataBytes, func(size int64) error {
		if size > MaxDataBytes {
			return &LimitError{"the data of an app", MaxDataBytes}
		}
		return nil
	})
}

func (w *writer) data(ctx context.Context, all []Data, progress Progress) error {
	for _, data := range all {
		progress("the data of %s", data.App.Name)
		if err := w.records(ctx, data.member(), data.Content); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) data() error {
	for strings.HasPrefix(r.member.Name, dataPrefix) {
		var data Data
		names := strings.TrimSuffix(strings.TrimPrefix(r.member.Name, dataPrefix), dataSuffix)
		data.App.Namespace, data.App.Name, _ = strings.Cut(names, "/")
		isSame := func(other Data) bool { return other.App == data.App }
		if len(validation.IsDNS1123Label(data.App.Namespace))+len(validation.IsDNS1123Label(data.App.Name)) > 0 ||
			slices.ContainsFunc(r.snapshot.Data, isSame) {
			return fmt.Errorf("%q is not the one copy of an app's data", r.member.Name)
		}
		r.progress("the data of %s", data.App.Name)
		sum, content, err := r.spool.AddData(r.tar)
		if err != nil {
			return err
		}
		data.Content = content
		r.snapshot.Data = append(r.snapshot.Data, data)
		fmt.Fprintf(&r.summed, "%s  %s\n", sum, r.member.Name)
		if err := r.next(); err != nil {
			return err
		}
	}
	return nil
}

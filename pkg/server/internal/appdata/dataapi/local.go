package dataapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/appdata"
	"fission.local/fission/pkg/server/internal/web"
)

// Local is the Volumes of an embedded cluster: the root of its apps' folders.
type Local string

// List implements Volumes.
func (l Local) List(_ context.Context, namespace string) (list []api.Data, _ error) {
	apps, err := appdata.List(string(l))
	for _, app := range apps {
		if namespace == "" || namespace == app.Namespace {
			list = append(list, api.Data{Namespace: app.Namespace, Name: app.Name})
		}
	}
	return list, err
}

// Use implements Volumes.
func (l Local) Use(_ context.Context, app App, create *api.DataVolume, work func(Volume) error) error {
	folder := appdata.Of(string(l), app)
	if create == nil && !folder.Exists() {
		return NotFound(app)
	}
	return work(folder)
}

// Delete implements Volumes.
func (l Local) Delete(ctx context.Context, app App) error {
	folder := appdata.Of(string(l), app)
	if !folder.Exists() {
		return NotFound(app)
	}
	return folder.Delete(ctx)
}

// ServeCopy answers with a volume's data, and then says in a trailer whether that is whole.
func ServeCopy(w http.ResponseWriter, r *http.Request, volume Volume) {
	w.Header().Set("Content-Type", "application/x-tar")
	w.Header().Set("Trailer", api.CopyOutcomeTrailer)
	w.WriteHeader(http.StatusOK)
	outcome := api.CopyComplete
	if err := volume.Export(r.Context(), w); err != nil {
		outcome = url.QueryEscape(err.Error())
	}
	w.Header().Set(api.CopyOutcomeTrailer, outcome)
}

// WithStatus gives the refusals of an import their status.
func WithStatus(err error) error {
	switch {
	case errors.Is(err, appdata.ErrExists):
		refusal := web.Errorf(http.StatusConflict, "%v", err)
		refusal.ErrStatus.Reason = metav1.StatusReasonAlreadyExists
		return refusal
	case errors.Is(err, appdata.ErrBadCopy):
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	return err
}

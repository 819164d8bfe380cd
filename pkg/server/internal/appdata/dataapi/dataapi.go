// Package dataapi is the part of the API that lists, copies and deletes the data of apps.
package dataapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// stopWait is how long an app's processes get to end, before its data is deleted or replaced.
	stopWait       = 3 * time.Minute
	measureWait    = time.Minute
	measuresAtOnce = 4
)

// App names a function.
type App = types.NamespacedName

// Volumes is where a backend keeps the data of apps.
type Volumes interface {
	// List takes "" for all namespaces. It leaves InUse and Bytes unset.
	List(ctx context.Context, namespace string) ([]api.Data, error)
	// Use calls work with an app's data. Unless create describes a volume for that, it must exist.
	Use(ctx context.Context, app App, create *api.DataVolume, work func(Volume) error) error
	// Delete returns once the app's processes have ended and its data has gone.
	Delete(ctx context.Context, app App) error
}

// Volume has the methods of an appdata.Folder.
type Volume interface {
	Size(ctx context.Context) (int64, error)
	Export(ctx context.Context, to io.Writer) error
	Import(ctx context.Context, from io.Reader, overwrite bool) error
	Settle(ctx context.Context) error
}

// NotFound is the error for an app without data.
func NotFound(app App) error {
	err := web.Errorf(http.StatusNotFound, "there is no data of %q in namespace %q; list it with: fission data list",
		app.Name, app.Namespace)
	err.ErrStatus.Reason = metav1.StatusReasonNotFound
	return err
}

// Service answers the requests.
type Service struct {
	Volumes Volumes
	Cache   *store.Cache
	// Restart has all of an app's processes drained and stopped. Those that are needed start again.
	Restart func(ctx context.Context, app App) error
}

// Routes are the service's part of the API. Requests end with ctx.
func (s Service) Routes(ctx context.Context) apiserver.Routes {
	return apiserver.Routes{
		"GET " + api.DataPath:                  web.Until(ctx, web.Handler(s.list)),
		"DELETE " + api.DataPath + "/{name}":   web.Until(ctx, named(s.delete)),
		"GET " + api.DataPath + "/{name}/copy": web.Until(ctx, named(s.export)),
		"PUT " + api.DataPath + "/{name}/copy": web.Until(ctx, named(s.restore)),
	}
}

// named checks the names, which become a path.
func named(handle func(http.ResponseWriter, *http.Request, App) error) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		app := App{Namespace: apiserver.AccessOf(r.Context()).Namespace, Name: r.PathValue("name")}
		for _, name := range []string{app.Namespace, app.Name} {
			if len(validation.IsDNS1123Label(name)) > 0 {
				return web.Errorf(http.StatusBadRequest, "%q is not the name of a function or a namespace", name)
			}
		}
		return handle(w, r, app)
	})
}

func (s Service) inUse(app App) bool {
	fn := store.Get[*api.Function](s.Cache, app.Namespace, app.Name)
	return fn != nil && fn.Spec.KeepsData()
}

func (s Service) list(w http.ResponseWriter, r *http.Request) error {
	access := apiserver.AccessOf(r.Context())
	list, err := s.Volumes.List(r.Context(), access.Namespace)
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(data api.Data) bool { return !access.Sees(data.Namespace) })
	slices.SortFunc(list, func(a, b api.Data) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	var group errgroup.Group
	group.SetLimit(measuresAtOnce)
	for i := range list {
		list[i].InUse = s.inUse(App(list[i].Reference()))
		if r.URL.Query().Get("measure") == "true" {
			group.Go(func() error {
				s.measure(r.Context(), &list[i])
				return nil
			})
		}
	}
	_ = group.Wait()
	return web.JSON(w, http.StatusOK, append([]api.Data{}, list...))
}

func (s Service) measure(ctx context.Context, data *api.Data) {
	ctx, cancel := context.WithTimeout(ctx, measureWait)
	defer cancel()
	err := s.Volumes.Use(ctx, App(data.Reference()), nil, func(volume Volume) error {
		size, err := volume.Size(ctx)
		data.Bytes = &size
		return err
	})
	if err != nil {
		data.Bytes, data.Problem = nil, err.Error()
	}
}

func (s Service) delete(_ http.ResponseWriter, r *http.Request, app App) error {
	if s.inUse(app) {
		return web.Errorf(http.StatusConflict, "function %q uses this data\n"+
			"First delete the function, or change it with: fission fn update %[1]s -n %s --writes discard",
			app.Name, app.Namespace)
	}
	ctx, cancel := context.WithTimeout(r.Context(), stopWait)
	defer cancel()
	return s.Volumes.Delete(ctx, app)
}

func (s Service) export(w http.ResponseWriter, r *http.Request, app App) error {
	return s.Volumes.Use(r.Context(), app, nil, func(volume Volume) error {
		ServeCopy(w, r, volume)
		return nil
	})
}

func (s Service) restore(_ http.ResponseWriter, r *http.Request, app App) error {
	ctx, query := r.Context(), r.URL.Query()
	wanted := api.DataVolume{Size: query.Get("size"), StorageClass: query.Get("storageClass")}
	if err := wanted.Validate(); err != nil {
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	return s.Volumes.Use(ctx, app, &wanted, func(volume Volume) error {
		overwrite := query.Get("overwrite") == "true"
		if err := volume.Import(ctx, r.Body, overwrite); err != nil || !overwrite {
			return WithStatus(err)
		}
		// The copy is whole, and is now taken or dropped even if the caller leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
		defer cancel()
		stopped := s.Restart(ctx, app)
		if err := volume.Settle(ctx); err != nil {
			return errors.Join(err, stopped)
		}
		return nil
	})
}

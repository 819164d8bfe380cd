package controller

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/oci"
	"fission.local/fission/pkg/server/internal/web"
)

func (c *Controller) listArchives(w http.ResponseWriter, r *http.Request) error {
	infos, err := c.Archives.List()
	if err != nil {
		return err
	}
	holds := c.holdings(apiserver.AccessOf(r.Context()))
	return web.JSON(w, http.StatusOK, slices.DeleteFunc(infos, func(info api.ArchiveInfo) bool { return !holds(info.ID) }))
}

func (c *Controller) uploadArchive(w http.ResponseWriter, r *http.Request) error {
	if err := c.Archives.CheckSize(r.ContentLength); err != nil {
		return err
	}
	info, err := c.Archives.Put(r.Body, r.URL.Query().Get("sha256"))
	if err != nil {
		return err
	}
	c.uploads.add(apiserver.AccessOf(r.Context()).User, info.ID)
	return web.JSON(w, http.StatusCreated, info)
}

func (c *Controller) downloadArchive(w http.ResponseWriter, r *http.Request) error {
	path, err := c.Archives.Path(r.PathValue("id"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeFile(w, r, path)
	return nil
}

func (c *Controller) keepArchive(w http.ResponseWriter, r *http.Request) error {
	info, err := c.Archives.Keep(r.PathValue("id"))
	if err != nil {
		return err
	}
	// What names it now may be replaced before the client's change arrives.
	c.uploads.add(apiserver.AccessOf(r.Context()).User, info.ID)
	return web.JSON(w, http.StatusOK, info)
}

func (c *Controller) deleteArchive(_ http.ResponseWriter, r *http.Request) error {
	id := strings.ToLower(r.PathValue("id"))
	if user, used := archive.Users(c.Cache)[id]; used && !apiserver.AccessOf(r.Context()).User.Allows(user.Namespace) {
		return refusal(http.StatusConflict, metav1.StatusReasonForbidden, "the archive is in use")
	} else if used {
		return refusal(http.StatusConflict, metav1.StatusReasonForbidden,
			"the archive is used by %s %q in namespace %q", user.Kind.Noun(), user.Name, user.Namespace)
	}
	return c.Archives.Delete(id)
}

// admitPackage refuses new archives that could never be loaded, while the old ones still
// serve. Old is nil for a new package.
func (c *Controller) admitPackage(ctx context.Context, old, pkg *api.Package, dryRun bool) ([]string, error) {
	var warnings []string
	if old == nil {
		old = &api.Package{Status: pkg.Status}
	}
	if pkg.Status.LastUpdateTimestamp.IsZero() || old.Name != "" && !equality.Semantic.DeepEqual(old.Spec, pkg.Spec) {
		pkg.Status.LastUpdateTimestamp = metav1.Now()
	}
	before := []api.Archive{old.Spec.Source, old.Spec.Deployment}
	for i, content := range []api.Archive{pkg.Spec.Source, pkg.Spec.Deployment} {
		_, stored := content.StoredID() // A dry run comes before the upload.
		if content.Empty() || equality.Semantic.DeepEqual(before[i], content) || dryRun && stored {
			continue
		}
		if content.OCI != nil {
			c.Archives.Images.Pin(ctx, pkg.Namespace, content.OCI)
		}
		unavailable, err := c.checkArchive(ctx, oci.Locate(content, pkg.Namespace))
		if err != nil {
			return nil, invalid("package %q: %v", pkg.Name, err)
		} else if unavailable != nil {
			warnings = append(warnings,
				fmt.Sprintf("package %q will not work until its archive can be had: %v", pkg.Name, unavailable))
		}
	}
	return warnings, nil
}

func (c *Controller) checkArchive(ctx context.Context, content api.Archive) (unavailable, bad error) {
	if len(content.Literal) > 0 {
		return nil, c.checkZip(bytes.NewReader(content.Literal), int64(len(content.Literal)))
	}
	path, err := c.Archives.Open(ctx, content)
	if apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return nil, err
	} else if err != nil {
		return err, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err, nil
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err, nil
	}
	return nil, c.checkZip(file, size)
}

func (c *Controller) checkZip(content io.ReaderAt, size int64) error {
	if !pack.IsZip(content) {
		return nil
	}
	return pack.Check(content, size, c.Limits)
}

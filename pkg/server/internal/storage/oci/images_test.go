package oci

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/download"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
)

// rig is a real registry, which a test can make private or dishonest.
type rig struct {
	*testing.T
	images           *Images
	store            store.Store
	server           *httptest.Server
	host, image      string
	private, tampers atomic.Bool
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, images: &Images{Dir: t.TempDir(), Guard: download.Guard{AllowLoopback: true}}}
	r.store, r.images.Cache = storetest.New(t)
	honest := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case r.private.Load() && password != "right":
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case r.tampers.Load() && strings.Contains(request.URL.Path, "/blobs/"):
			blob := httptest.NewRecorder()
			honest.ServeHTTP(blob, request)
			_, _ = w.Write(bytes.ReplaceAll(blob.Body.Bytes(), []byte("good"), []byte("evil")))
		default:
			honest.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.server.Close)
	r.host = r.server.Listener.Addr().String()
	r.image = r.host + "/team/app:v1"
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// imageOf has a layer for each text, whose words are "file=content", "link->target" or "hardlink=>target".
func (r *rig) imageOf(layers ...string) v1.Image {
	image := empty.Image
	for _, layer := range layers {
		var packed bytes.Buffer
		writer := tar.NewWriter(&packed)
		for entry := range strings.FieldsSeq(layer) {
			header, content := &tar.Header{Mode: 0o755}, ""
			if name, target, ok := strings.Cut(entry, "->"); ok {
				header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
			} else if name, target, ok := strings.Cut(entry, "=>"); ok {
				header.Typeflag, header.Name, header.Linkname = tar.TypeLink, name, target
			} else {
				header.Name, content, _ = strings.Cut(entry, "=")
				header.Size = int64(len(content))
			}
			r.must(writer.WriteHeader(header))
			_, _ = io.WriteString(writer, content)
		}
		r.must(writer.Close())
		var err error
		image, err = mutate.AppendLayers(image, static.NewLayer(packed.Bytes(), types.OCIUncompressedLayer))
		r.must(err)
	}
	return image
}

func (r *rig) push(image remote.Taggable) {
	tag, err := name.NewTag(r.image)
	r.must(err)
	r.must(remote.Push(tag, image))
}

// open lists an archive as imageOf reads one, or gives the error's status and text.
func (r *rig) open(namespace string, image api.OCIArchive) string {
	image.Image = r.image
	path, err := r.images.Open(r.Context(), Locate(api.Archive{OCI: &image}, namespace))
	if err != nil {
		return fmt.Sprint(web.StatusOf(err).Code, " ", err)
	}
	archive, err := zip.OpenReader(path)
	r.must(err)
	defer archive.Close()
	var entries []string
	for _, file := range archive.File {
		opened, err := file.Open()
		r.must(err)
		content, _ := io.ReadAll(opened)
		sign := map[fs.FileMode]string{0o755: "=", fs.ModeSymlink | 0o755: "->"}[file.Mode()]
		entries = append(entries, file.Name+sign+string(content))
	}
	return fmt.Sprint(entries)
}

func (r *rig) want(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.Errorf("got %q, want %q", got, part)
		}
	}
}

func TestAnImagesLayersBecomeOneArchive(t *testing.T) {
	r := newRig(t)
	r.push(r.imageOf("./app/main=old app/gone=x apple=x store/lib=shared app/lib=>store/lib",
		"app/main=new app/.wh.gone= app/bin/run->/app/main out/secret->/etc/passwd"))
	for _, subPath := range []string{"app", "/app/"} {
		r.want(r.open("default", api.OCIArchive{SubPath: subPath}), "[bin/run->../main lib=shared main=new]")
	}
	r.want(r.open("default", api.OCIArchive{}), "apple=x out/secret->../etc/passwd store/lib=shared]")
	r.want(r.open("default", api.OCIArchive{SubPath: "out"}), "400", "links to /etc/passwd, outside /out")
	r.want(r.open("default", api.OCIArchive{SubPath: "typo"}), "400", "no files in /typo")
}

func TestADigestIsCheckedAndOutlastsItsTagAndItsRegistry(t *testing.T) {
	r := newRig(t)
	r.push(r.imageOf("main=good"))
	pinned := api.OCIArchive{Image: r.image}
	r.images.Pin(t.Context(), "default", &pinned)
	r.want(r.open("default", api.OCIArchive{Digest: "sha256:" + strings.Repeat("0", 64)}),
		"400", "wrong digest: the image has "+pinned.Digest)

	r.tampers.Store(true)
	r.want(r.open("default", pinned), "error verifying sha256 checksum")
	r.tampers.Store(false)

	r.push(r.imageOf("main=later"))
	r.want(r.open("default", api.OCIArchive{}), "[main=later]")
	r.want(r.open("default", pinned), "[main=good]")
	r.server.Close()
	r.want(r.open("default", pinned), "[main=good]")
}

func TestAnIndexGivesThisPlatformOrElseItsFirst(t *testing.T) {
	r := newRig(t)
	var index v1.ImageIndex = empty.Index
	add := func(os, architecture, files string) {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: r.imageOf(files), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: os, Architecture: architecture}},
		})
		r.push(index)
	}
	add("unknown", "unknown", "main=attestation")
	add("plan9", "mips", "main=first")
	r.want(r.open("default", api.OCIArchive{}), "[main=first]")
	add(runtime.GOOS, runtime.GOARCH, "main=own")
	r.want(r.open("default", api.OCIArchive{}), "[main=own]")
}

func TestAPrivateImageNeedsAPullSecretOfItsNamespace(t *testing.T) {
	r := newRig(t)
	r.push(r.imageOf("main=private"))
	r.private.Store(true)
	secret := func(name, address, password string) corev1.LocalObjectReference {
		config := fmt.Appendf(nil, `{"auths": {%q: {"username": "me", "password": %q}}}`, address, password)
		created, err := r.store.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name},
			Data:       map[string][]byte{corev1.DockerConfigJsonKey: config},
		})
		r.must(err)
		r.must(r.images.Cache.Await(t.Context(), store.Wrote(created)))
		return corev1.LocalObjectReference{Name: name}
	}
	image := api.OCIArchive{Image: r.image, ImagePullSecrets: []corev1.LocalObjectReference{
		secret("stale", r.host, "wrong"), secret("elsewhere", "localhost:1", "right"),
		secret("others", r.host+"/te", "right"),
	}}
	r.want(r.open("team", image), "needs oci.imagePullSecrets")
	image.ImagePullSecrets = append(image.ImagePullSecrets, secret("good", "https://"+r.host+"/team", "right"))
	r.images.Pin(t.Context(), "team", &image)
	r.want(r.open("team", image), "[main=private]")

	r.want(r.open("other", image), `"stale" does not exist in namespace "other"`)
	r.want(r.open("other", api.OCIArchive{Digest: image.Digest}), "needs oci.imagePullSecrets")
	if forged := Locate(Locate(api.Archive{OCI: &image}, "team"), "other"); !forged.Empty() {
		t.Errorf("a package may name %s", forged.URL)
	}
}

func TestTheLimitsAndTheGuardHoldForImages(t *testing.T) {
	r := newRig(t)
	r.push(r.imageOf("a=12345 b=>a"))
	for flag, bounds := range map[string]limits.Limits{
		"--max-archive-size": {ArchiveBytes: 100}, "--max-unpacked-size": {UnpackedBytes: 9},
		"--max-unpacked-entries": {UnpackedEntries: 1},
	} {
		r.images.Limits = bounds
		r.want(r.open("default", api.OCIArchive{}), "413", flag)
	}
	r.images.Limits, r.images.Guard = limits.Limits{}, download.Guard{}
	r.want(r.open("default", api.OCIArchive{}), "is part of this installation")
}

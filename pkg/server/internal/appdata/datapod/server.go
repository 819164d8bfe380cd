package datapod

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/appdata"
	"fission.local/fission/pkg/server/internal/appdata/dataapi"
	"fission.local/fission/pkg/server/internal/web"
)

// Role is this program's role in a pod that reads or writes an app's data. Its arguments are the app's namespace and
// name, and the digest of the credential that it takes.
const Role = "data"

const (
	sizePath   = "/v1/size"
	settlePath = "/v1/settle"
	// idleExit ends a pod whose controller has died.
	idleExit = 5 * time.Minute
)

func digestOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Main serves one app's data until ctx ends, or it has not been used for a while.
func Main(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("this role takes a namespace, a name and a digest")
	}
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(podagent.Port))
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	var busy atomic.Int32
	idle := time.AfterFunc(idleExit, func() {
		if busy.Load() == 0 {
			end()
		}
	})
	routes := handler(appdata.Of(podagent.DataDir, dataapi.App{Namespace: args[0], Name: args[1]}))
	return web.Serve(ctx, listener, web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if digestOf(r.Header.Get(api.TokenHeader)) != args[2] {
			return web.Errorf(http.StatusUnauthorized, "this needs the pod's own credential")
		}
		busy.Add(1)
		defer busy.Add(-1)
		defer idle.Reset(idleExit)
		routes.ServeHTTP(w, r)
		return nil
	}), time.Second)
}

func handler(folder appdata.Folder) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+podagent.ReadyPath, func(http.ResponseWriter, *http.Request) {})
	mux.Handle("GET "+sizePath, web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		size, err := folder.Size(r.Context())
		if err != nil {
			return err
		}
		return web.JSON(w, http.StatusOK, size)
	}))
	mux.HandleFunc("GET "+api.DataPath+"/{name}/copy", func(w http.ResponseWriter, r *http.Request) {
		dataapi.ServeCopy(w, r, folder)
	})
	mux.Handle("PUT "+api.DataPath+"/{name}/copy", web.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		return dataapi.WithStatus(folder.Import(r.Context(), r.Body, r.URL.Query().Get("overwrite") == "true"))
	}))
	// The caller says how long to wait, so that it is still there to hear that the copy was dropped.
	mux.Handle("POST "+settlePath, web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		var wait time.Duration
		if err := web.Decode(w, r, 1<<10, &wait); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), wait)
		defer cancel()
		return folder.Settle(ctx)
	}))
	return mux
}

// remote is the dataapi.Volume that a pod serves.
type remote struct {
	peer web.Peer
	app  api.Reference
}

func (r remote) client() *api.Client {
	return &api.Client{URL: r.peer.URL, Token: r.peer.Token, Transport: web.Transport}
}

func (r remote) Size(ctx context.Context) (size int64, err error) {
	err = r.peer.Call(ctx, http.MethodGet, sizePath, nil, &size)
	return size, err
}

func (r remote) Export(ctx context.Context, to io.Writer) error {
	return r.client().ExportData(ctx, r.app, to)
}

func (r remote) Import(ctx context.Context, from io.Reader, overwrite bool) error {
	return r.client().ImportData(ctx, r.app, api.DataVolume{}, overwrite, io.NopCloser(from))
}

func (r remote) Settle(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	return r.peer.Call(ctx, http.MethodPost, settlePath, time.Until(deadline)-5*time.Second, nil)
}

package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fission.local/fission/internal/retry"
	"fission.local/fission/internal/testutil/acmetest"
	"fission.local/fission/pkg/server/internal/https"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/bucket/buckettest"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

func TestACertificateOutlastsTheMoveToABucketAndItsLeader(t *testing.T) {
	authority := acmetest.Start(t, "127.0.0.1", time.Hour)
	var leader atomic.Pointer[http.ServeMux]
	leader.Store(http.NewServeMux())
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leader.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(controller.Close)
	in := installation{controller: web.Peer{URL: controller.URL, Token: "token"}, Settings: Settings{HTTPS: HTTPS{
		On: true, Email: "ops@example.test", Directory: authority.Directory, Root: authority.DirectoryRoot,
		APIHost: "api.test",
	}}}
	objects, cache := storetest.New(t)

	// serve runs a controller on these files, until a new router has a certificate from it.
	serve := func(files statefile.Folder) (leaf *x509.Certificate) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		manager := must(in.newCertificates(controllerParts{
			storage: storage{files: files}, store: objects, cache: cache, listener: controller.Listener,
		}))(t)
		mux := http.NewServeMux()
		for pattern, handler := range manager.Routes(ctx) {
			mux.Handle(pattern, handler)
		}
		leader.Store(mux)
		front := in.secure(ctx, nil).front
		plain := httptest.NewServer(front.Handler(ctx, func(w http.ResponseWriter, _ *http1.Request) {
			w.WriteHeader(http.StatusNotFound)
		}))
		defer plain.Close()
		authority.SendTo(func() (net.Conn, error) { return net.Dial("tcp", plain.Listener.Addr().String()) })
		secure := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		running.Go(func() { _ = web.ServeTLS(ctx, secure, front.TLSConfig(), http.NotFoundHandler(), web.Within(0)) })
		running.Go(func() { manager.Run(ctx) })
		roots := x509.NewCertPool()
		roots.AddCert(authority.Root)
		err := retry.For(ctx, time.Second, 3*time.Minute, func(context.Context) error {
			conn, err := tls.Dial("tcp", secure.Addr().String(), &tls.Config{ServerName: "api.test", RootCAs: roots})
			if err != nil {
				return err
			}
			leaf = conn.ConnectionState().PeerCertificates[0]
			return conn.Close()
		})
		return must(leaf, err)(t)
	}

	s3 := must(bucket.Open(buckettest.Start(t)))(t)
	volume, sealed := statefile.Local(t.TempDir()), statefile.InBucket(s3, in.controller.Token)
	first := serve(volume)
	if err := copyCertificates(volume, sealed); err != nil {
		t.Fatal(err)
	}
	if !serve(sealed).Equal(first) || authority.Orders()["api.test"] != 1 {
		t.Errorf("the next leader has another certificate; the orders are %v", authority.Orders())
	}
	if bytes.Contains(must(s3.Read(https.FileName))(t), []byte("PRIVATE KEY")) {
		t.Error("the bucket has the key in the clear")
	}
}

package archivelink

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/web"
)

func TestALinkGivesItsOwnArchiveUntilItExpires(t *testing.T) {
	archives, err := archive.New(archive.Config{Dir: t.TempDir(), MaxBytes: 100})
	if err != nil {
		t.Fatal(err)
	}
	mine, _ := archives.Put(strings.NewReader("mine"), "")
	theirs, _ := archives.Put(strings.NewReader("theirs"), "")
	controller := httptest.NewServer(apiserver.New(apiserver.Tokens{Component: "token"},
		apiserver.Routes{"GET " + archive.LinkPath: web.Handler(archives.ServeLink)}))
	defer controller.Close()
	good := newLink("token", mine.ID, time.Now()).Path
	for link, want := range map[string]int{
		good: http.StatusOK,
		strings.Replace(good, mine.ID, theirs.ID, 1):                          http.StatusForbidden,
		strings.Replace(good, "expires=", "expires=1", 1):                     http.StatusForbidden,
		newLink("guess", mine.ID, time.Now()).Path:                            http.StatusForbidden,
		newLink("token", mine.ID, time.Now().Add(-lifetime-time.Minute)).Path: http.StatusForbidden,
	} {
		got := httptest.NewRecorder()
		Serve(web.Peer{URL: controller.URL, Token: "token"}).ServeHTTP(got, httptest.NewRequest(http.MethodGet, link, nil))
		if got.Code != want || (got.Body.String() == "mine") != (want == http.StatusOK) {
			t.Errorf("%s: got %d %s, want %d", link, got.Code, got.Body, want)
		}
	}
}

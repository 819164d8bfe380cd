package archive_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
)

func newStore(t *testing.T, guard archive.Guard) *archive.Store {
	s, err := archive.New(archive.Config{Dir: t.TempDir(), MaxBytes: 100, Guard: guard})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s *archive.Store, content string) api.Archive {
	info, err := s.Put(strings.NewReader(content), "")
	if err != nil {
		t.Fatal(err)
	}
	return api.StoredArchive(info.ID)
}

// opened is the archive's content, or the error.
func opened(t *testing.T, s *archive.Store, a api.Archive) string {
	path, err := s.Open(t.Context(), a)
	if err != nil {
		return err.Error()
	}
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestOpen(t *testing.T) {
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer files.Close()
	s := newStore(t, archive.Guard{AllowLoopback: true})
	other := api.LiteralArchive([]byte("other")).SHA256()
	for _, c := range []struct {
		archive api.Archive
		want    string
	}{
		{put(t, s, "stored"), "stored"},
		{api.LiteralArchive([]byte("literal")), "literal"},
		{api.Archive{URL: files.URL + "/remote"}, "/remote"},
		{api.Archive{URL: files.URL + "/gone?key=secret"}, "/gone: the server answered 404"},
		{api.Archive{URL: files.URL + "/remote", Checksum: api.Checksum{Sum: other}}, "wrong checksum"},
		{api.Archive{URL: files.URL + "/" + strings.Repeat("x", 100)}, "limit of 100 bytes"},
		{api.StoredArchive(other), "is not in this installation"},
	} {
		if got := opened(t, s, c.archive); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.archive.URL, got, c.want)
		}
	}
	if got := opened(t, newStore(t, archive.Guard{}), api.Archive{URL: files.URL}); !strings.Contains(got,
		"are not fetched") {
		t.Errorf("without loopback: %q", got)
	}
}

func TestARefusedUploadLeavesNothing(t *testing.T) {
	s := newStore(t, archive.Guard{})
	_, tooLarge := s.Put(strings.NewReader(strings.Repeat("x", 101)), "")
	_, altered := s.Put(strings.NewReader("x"), strings.Repeat("0", 64))
	if list, _ := s.List(); tooLarge == nil || altered == nil || len(list) != 0 {
		t.Errorf("got %v, %v, %v", tooLarge, altered, list)
	}
}

func TestDamageIsNoticedAndRepairedByUploading(t *testing.T) {
	s := newStore(t, archive.Guard{})
	stored := put(t, s, "content")
	path, _ := s.Open(t.Context(), stored)
	if err := os.WriteFile(path, []byte("cont"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := opened(t, s, stored); !strings.Contains(got, "is damaged") {
		t.Errorf("got %q", got)
	}
	if got := opened(t, s, put(t, s, "content")); got != "content" {
		t.Errorf("got %q", got)
	}
}

func TestGuardDecides(t *testing.T) {
	guard := archive.Guard{AllowLoopback: true, Own: []netip.AddrPort{
		netip.MustParseAddrPort("127.0.0.1:7000"), netip.MustParseAddrPort("10.0.0.5:80"),
	}}
	for address, allowed := range map[string]bool{
		"169.254.169.254:80": false, "[::ffff:169.254.0.1]:80": false, "[fe80::1%eth0]:80": false,
		"[fd00:ec2::254]:80": false,
		"127.0.0.1:7000":     false, "0.0.0.0:7000": false, "[::1]:7000": false, "10.0.0.5:80": false,
		"127.0.0.1:7001": true, "10.0.0.6:80": true, "192.0.2.1:443": true,
	} {
		if err := guard.Check(netip.MustParseAddrPort(address)); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestALinkIsGoodForOneArchive(t *testing.T) {
	s := newStore(t, archive.Guard{})
	mine, theirs := put(t, s, "mine"), put(t, s, "theirs")
	link := archive.Link(web.Peer{Token: "token"}, mine)
	links := apiserver.New(apiserver.Tokens{Component: "token"},
		apiserver.Routes{"GET " + archive.LinkPath: web.Handler(s.ServeLink)})
	for address, want := range map[string]int{
		link: http.StatusOK,
		strings.ReplaceAll(link, mine.SHA256(), theirs.SHA256()): http.StatusUnauthorized,
		archive.Link(web.Peer{Token: "guess"}, theirs):           http.StatusUnauthorized,
	} {
		recorder := httptest.NewRecorder()
		links.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, address, nil))
		if recorder.Code != want {
			t.Errorf("%s: got %d, want %d", address, recorder.Code, want)
		}
	}
}

func TestCollectionKeepsWhatIsUsedOrNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects, cache := storetest.New(t)
		s := newStore(t, archive.Guard{})
		used, revised, unused, renewed := put(t, s, "used"), put(t, s, "revised"), put(t, s, "unused"), put(t, s, "renewed")
		meta := metav1.ObjectMeta{Namespace: "default", Name: "a"}
		for _, obj := range []api.Object{
			&api.Package{ObjectMeta: meta, Spec: api.PackageSpec{Source: used}},
			&api.FunctionRevision{
				ObjectMeta: meta, Spec: api.FunctionRevisionSpec{Package: api.PackageSpec{Deployment: revised}},
			},
		} {
			if _, err := objects.Create(t.Context(), obj); err != nil {
				t.Fatal(err)
			}
		}
		go s.Collect(t.Context(), cache)
		time.Sleep(50 * time.Minute)
		put(t, s, "renewed")
		time.Sleep(45 * time.Minute)
		for want, a := range map[string]api.Archive{
			"used": used, "revised": revised, "renewed": renewed, "is not in this": unused,
		} {
			if got := opened(t, s, a); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestAnArchiveNamedInCapitalsCountsAsUsed(t *testing.T) {
	id := strings.Repeat("ab", 32)
	if got := api.StoredArchive(strings.ToUpper(id)).SHA256(); got != id {
		t.Errorf("collection would look for %s, and the file is %s", got, id)
	}
}

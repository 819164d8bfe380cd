package site

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

func TestOnlyNamesThatABuildHasHashedAreKeptForLong(t *testing.T) {
	for want, names := range map[bool]string{
		true: "assets/index-DiwrgTda.js assets/index-B_x-k9aZ.css assets/react-C4t9RoF8.svg main-5INURTSO.js " +
			"static/js/main.8a3f21bc.js static/js/787.4637bb57.chunk.js _next/static/chunks/a.js _astro/a.png",
		false: "app.js jquery-DataGrid.js Roboto-SemiBold.woff2 logo-original.png photo-DSC01234.jpg a-20240101.png " +
			"hero-iPhone15.png chart-settings.js icon-Medium16.png _nuxt/builds/latest.json index-BxT3k9aZ.html " +
			"my-userList.js wallpaper-deadbeef.png",
	} {
		for name := range strings.FieldsSeq(names) {
			if isHashed(name, false) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

// zipOf takes names, and links as NAME>TARGET.
func zipOf(names ...string) *bytes.Reader {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, name := range names {
		name, target, isLink := strings.Cut(name, ">")
		header := &zip.FileHeader{Name: name}
		if isLink {
			header.SetMode(fs.ModeSymlink)
		} else {
			target = name
		}
		file, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(file, target)
	}
	_ = archive.Close()
	return bytes.NewReader(content.Bytes())
}

func TestOnlyTheSitesOwnFilesLeaveTheController(t *testing.T) {
	for _, test := range []struct {
		wanted      table.SiteFiles
		names, want string
	}{
		{table.SiteFiles{Directory: "dist"}, "dist/a dist.b dist0 distant/c src/d", "[a]"},
		{table.SiteFiles{Directory: "./dist/", App: "apps/web"}, "apps/web/dist/a dist/b", "[a]"},
		{table.SiteFiles{}, "top/a top/b/c", "[a b/c]"},
		{table.SiteFiles{Directory: "dist"}, "top/dist/a top/b", "[a]"},
		{table.SiteFiles{Directory: "dist"}, "dist/a.py dist/assets/node_modules/b dist/.c", "[a.py assets/node_modules/b]"},
		{
			table.SiteFiles{Directory: "dist"},
			"dist/v2/a dist/latest>v2 dist/b>v2/a dist/c>../.env .env dist/up>.. app.py dist/d>../../e dist/f>f",
			"[b latest/a v2/a]",
		},
	} {
		content := zipOf(strings.Fields(test.names)...)
		archive, _ := zip.NewReader(content, content.Size())
		chosen, err := choose(archive, test.wanted)
		if got := fmt.Sprint(slices.Sorted(maps.Keys(chosen))); got != test.want || err != nil {
			t.Errorf("%s: got %s, %v", test.names, got, err)
		}
	}
}

func TestTheCacheKeepsToItsBoundAndSparesFilesInUse(t *testing.T) {
	fetches := 0
	cache := NewCache(func(_ context.Context, wanted table.SiteFiles) (io.ReadCloser, error) {
		fetches++
		if fetches == 1 {
			return nil, io.ErrUnexpectedEOF // The controller is restarting.
		}
		var out bytes.Buffer
		content := zipOf(wanted.ID + ".txt")
		return io.NopCloser(&out), export(content, content.Size(), wanted, limits.Limits{}, &out)
	}, t.TempDir())
	cache.maxBytes = 2 * len("a.txt")
	open := func(id string) Site {
		opened, _, err := cache.Open(t.Context(), &table.Site{Files: table.SiteFiles{ID: id}}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return opened
	}
	first := open("a")
	for _, id := range []string{"b", "c", "b", "d", "b"} {
		open(id).Close()
	}
	if kept := fmt.Sprint(slices.Sorted(maps.Keys(cache.byID)), cache.bytes, fetches); kept != "[b d] 10 5" {
		t.Errorf("the sites, bytes and fetches are %s", kept)
	}
	answer := httptest.NewRecorder()
	get := http1.FromStandard(httptest.NewRequest(http.MethodGet, "/", nil))
	request := Request{get, answer, http.NewResponseController(answer), false}
	first.Serve(request, first.Find("/a.txt", nil))
	first.Close()
	if answer.Body.String() != "a.txt" {
		t.Errorf("a site that was dropped while it was open gave %q", answer.Body)
	}
}

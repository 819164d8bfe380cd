package router

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/site"
	"fission.local/fission/pkg/server/internal/table"
)

// fetchSite is the controller, for sites whose entries hold their archives.
func fetchSite(_ context.Context, files table.SiteFiles) (io.ReadCloser, error) {
	body, _ := json.Marshal(files)
	answer := httptest.NewRecorder()
	err := site.Exporter{}.Export(answer, httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)))
	return io.NopCloser(answer.Body), err
}

var script = strings.Repeat("console.log('hello');\n", 200)

// siteOf has files that each hold their own name, but for scripts.
func siteOf(directory, fallback string, names ...string) *table.Function {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, name := range names {
		file, _ := archive.Create(name)
		if strings.HasSuffix(name, ".js") {
			name = script
		}
		_, _ = io.WriteString(file, name)
	}
	_ = archive.Close()
	f, code := entry("fn"), api.LiteralArchive(content.Bytes())
	f.Site = &table.Site{Fallback: fallback, Files: table.SiteFiles{ID: code.SHA256(), Code: code, Directory: directory}}
	return f
}

func (r *rig) serveFiles(f *table.Function, routes ...*table.Route) {
	r.send(table.Update{Functions: []*table.Function{f}, Routes: routes})
}

func TestASiteHasCleanURLsAndAPageForWhatIsMissing(t *testing.T) {
	r := newRig(t)
	r.serveFiles(siteOf("", "", "index.html", "about.html", "docs/index.html", "404.html", "é x.txt", "empty/.keep"),
		routeTo("fn", "ANY /*"), routeTo("fn", "ANY /shop*"))
	for path, want := range map[string]string{
		"/": "200 index.html", "/about": "200 about.html", "/about.html?x=1": "200 about.html",
		"/docs/": "200 docs/index.html", "/%C3%A9%20x.txt": "200 é x.txt", "/shop/": "200 index.html",
		"/shop/about": "200 about.html", "/nothing": "404 404.html", "/empty/": "404 404.html",
		"/docs%2Findex.html": "404", "/docs/../about": "404", "/docs//": "404", "/About": "404",
	} {
		r.want(fmt.Sprint(path, " ", r.do("GET", path, nil)), path+" "+want)
	}
	for path, want := range map[string]string{
		"/docs?a=1": "./docs/?a=1", "/shop/docs": "./docs/", "/shop": "./shop/", "/about/": "../about",
	} {
		got := r.do("GET", path, nil)
		r.want(fmt.Sprint(got.StatusCode, " ", got.Header.Get("Location")), "301 "+want)
	}
	r.want(r.do("POST", "/", nil).Header.Get("Allow"), "GET, HEAD")
	head := r.do("HEAD", "/about", nil)
	r.want(fmt.Sprint(head.StatusCode, head.ContentLength, head.Header["Content-Type"]),
		"200 10 [text/html; charset=utf-8]")
}

func TestTheFallbackPageIsForPagesOnly(t *testing.T) {
	r := newRig(t)
	r.serveFiles(siteOf("dist", "index.html", "dist/index.html", "src/main.js", "package.json"), routeTo("fn", "GET /*"))
	for _, path := range []string{"/users/7", "/users/", "/users/ann.lee", "/old.html"} {
		r.want(r.do("GET", path, nil, "Accept: text/html"), "200 dist/index.html")
	}
	for _, path := range []string{"/gone.js", "/src/main.js", "/package.json", "/.env", "/a/.git/HEAD", "/../a.json"} {
		r.want(r.do("GET", path, nil, "Accept: text/html"), "404")
	}
	r.want(r.do("GET", "/model.onnx", nil), "404")
}

func TestASiteHidesDotfilesEnvFilesAndSources(t *testing.T) {
	hidden := []string{
		".env", "prod.ENV", ".git/config", "a/.htpasswd", ".well-known/.secret", "package.json", "specs/app.yaml", "app.py",
		"src/main.ts", "node_modules/a/index.js", "db.sqlite3", "index.php", "server.key", "Dockerfile",
	}
	served := []string{"index.html", ".well-known/security.txt", "data.json", "video/piece7.ts", "specs/a.html"}
	r := newRig(t)
	r.serveFiles(siteOf("", "", append(served, hidden...)...), routeTo("fn", "GET /*"))
	for _, name := range hidden {
		r.want(fmt.Sprint(name, " ", r.do("GET", "/"+name, nil)), name+" 404")
	}
	for _, name := range served {
		r.want(r.do("GET", "/"+name, nil), "200 "+name)
	}
}

func TestASiteAnswersConditionsRangesAndGzip(t *testing.T) {
	r := newRig(t)
	r.serveFiles(siteOf("dist", "", "dist/app.js", "dist/assets/index-BxT3k9aZ.js"), routeTo("fn", "GET /*"))
	plain := r.do("GET", "/app.js", nil, "Accept-Encoding: br, gzip;q=0")
	r.want(plain.Header["Content-Type"], "text/javascript")
	r.want(plain.Header["Cache-Control"], "no-cache")
	r.want(plain.Header["Vary"], "Accept-Encoding")
	r.want(r.do("GET", "/assets/index-BxT3k9aZ.js", nil).Header["Cache-Control"], "immutable")

	zipped := r.do("GET", "/app.js", nil, "Accept-Encoding: deflate, GZIP;q=0.5")
	reader, err := gzip.NewReader(strings.NewReader(zipped.body))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(reader)
	tag := plain.Header.Get("Etag")
	if err != nil || string(content) != script || plain.body != script || zipped.Header.Get("Etag") == tag {
		t.Errorf("the variants are wrong: %v, %v, %v", err, plain.Header, zipped.Header)
	}
	r.want(r.do("GET", "/app.js", nil, "Accept-Encoding: identity", "If-None-Match: W/"+tag), "304")
	r.want(r.do("GET", "/app.js", nil, "Accept-Encoding: gzip", "If-None-Match: "+zipped.Header.Get("Etag")), "304")
	r.want(r.do("GET", "/app.js", nil, "Accept-Encoding: identity", `If-None-Match: "other"`), "200 console")
	r.want(r.do("GET", "/app.js", nil, "Accept-Encoding: gzip", "Range: bytes=8-10", "If-Range: "+tag), "206 log")
	r.want(r.do("GET", "/app.js", nil, "Range: bytes=8-10", `If-Range: "other"`), "200 console")
	r.want(r.do("GET", "/app.js", nil, "Range: bytes=99999-"), "416")
}

func TestNoSpellingGetsAProtectedFileOfASite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"/", "/", "/", "secret", "secret", "admin", "admin", ".html", "index", "index.html", "%2F", "%2e", "..", ".",
		"%73ecret", "SECRET", ";", `\`, "%00", "?", "open", "page",
	}
	for _, guards := range [][]string{
		{"GET /secret.html", "GET /admin/index.html"}, {"GET /secret", "GET /admin"}, {"GET /secret*", "GET /admin/"},
		{"GET /{name:secret.html}", "GET /admin/*"},
	} {
		r := newRig(t)
		r.serveFiles(siteOf("", "", "index.html", "secret.html", "admin/index.html"), routeTo("fn", "ANY /*"),
			routeTo("fn", "ANY /open*"), protectedRoute(guards[0], withKeys()), protectedRoute(guards[1], withKeys()))
		paths := []string{"/secret", "/secret.html", "/admin/", "/admin/index", "/admin/index.html", "/open/secret"}
		for range 400 {
			path := "/"
			for range 1 + random.IntN(4) {
				path += pieces[random.IntN(len(pieces))]
			}
			paths = append(paths, "/"+strings.TrimLeft(path, "/"))
		}
		for _, path := range paths {
			if got := r.do("GET", path, nil); got.body == "secret.html" || got.body == "admin/index.html" {
				t.Errorf("with %v, %s gave %v", guards, path, got)
			}
		}
		r.want(r.do("GET", "/", nil), "200 index.html")
		admitted := r.do("GET", "/admin/index", nil, "X-Api-Key: a-key")
		if guards[1] != "GET /admin/*" { // That route shows the site from its top.
			r.want(admitted, "200 admin/index.html")
		}
		r.want(admitted.Header["Cache-Control"], "private")
	}
}

func TestARouterTriesASiteBeforeItServes(t *testing.T) {
	r := newRig(t)
	for want, f := range map[string]*table.Function{
		"<nil>":                            siteOf("dist", "", "dist/index.html"),
		"no index.html. It has: home.html": siteOf("", "", "home.html"),
		`no files in the folder "out"`:     siteOf("out", "", "index.html"),
		"lacks its fallback page":          siteOf("", "200.html", "index.html", "a.css"),
	} {
		r.want(r.config.Sites.Try(t.Context(), table.Trial{Site: *f.Site, Path: "/"}), want)
	}
}

func TestARequestThatWaitsForAFunctionGetsItsSite(t *testing.T) {
	r := newRig(t)
	r.serveFiles(entry("fn"), routeTo("fn", "GET /*"))
	got := make(chan answer)
	go func() { got <- r.do("GET", "/", nil) }()
	r.await("shows the request", func(report *table.Report) bool { return len(report.Uses) > 0 })
	r.publish(siteOf("", "", "index.html"))
	r.want(<-got, "200 index.html")
}

func TestAPageCanReadARefusal(t *testing.T) {
	r := newRig(t)
	stated := protectedRoute("GET /stated", withKeys())
	stated.CORS = &api.CORS{AllowOrigins: []string{"https://a.example"}}
	r.serveCaller(protectedRoute("GET /in", withKeys()), stated)
	for _, test := range [][3]string{
		{"/in", "https://b.example", "401 [*]"}, {"/stated", "https://b.example", "401 []"},
		{"/stated", "https://a.example", "401 [https://a.example]"},
	} {
		got := r.do("GET", test[0], nil, "Origin: "+test[1])
		r.want(fmt.Sprint(got.StatusCode, " ", got.Header["Access-Control-Allow-Origin"]), test[2])
	}
}

func TestHEADGoesWhereGETDoesAndAFunctionLearnsItsRoute(t *testing.T) {
	r := newRig(t)
	server := r.listen(func(w http.ResponseWriter, request *http.Request) {
		w.Header()["Seen"] = append(request.Header.Values(routeKeyHeader), request.Header.Get("Forwarded"))
	})
	r.serveFiles(entry("fn", server), routeTo("fn", "GET /users/{userId}/{rest:.+}"), routeTo("fn", "GET /both"),
		routeTo("fn", "HEAD /both"), routeTo("fn", "POST /write"), routeTo("fn", "ANY /any"))
	r.want(r.do("HEAD", "/users/7/a/b", nil, "Host: a:1").Header["Seen"], `[GET /users/{userId}/{rest+} host="a:1";]`)
	r.want(r.do("HEAD", "/both", nil, routeKeyHeader+": forged").Header["Seen"], "[HEAD /both ")
	r.want(r.do("PUT", "/any", nil).Header["Seen"], "[ANY /any ")
	r.want(r.do("HEAD", "/write", nil), "405")
	if chunked := r.do("POST", "/write", io.MultiReader(strings.NewReader("body"))); !chunked.Close {
		t.Error("the connection stayed open after a request whose end a proxy may have seen elsewhere")
	}
}

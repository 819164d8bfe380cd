package phphost

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"fission.local/fission/internal/runtimes/gohost"
)

// site answers with a file, a script, a folder's index, or else the index.php at the top.
type site struct {
	root      string
	bodyBytes int64
}

// private matches what lies beside the scripts of a project that is served from its top, and is not for callers.
var private = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)/\.|^/(?:composer\.(?:json|lock)|procfile|dockerfile)$|` +
		`\.(?:sqlite3?|db|sql|ini|inc|log|env|phtml|phar|php[^/]+)(?:-wal|-shm|-journal)?$`)
})

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Clean("/" + r.URL.Path)
	script, rest, hasRest := strings.Cut(name, ".php/")
	isComposers := strings.HasPrefix(strings.ToLower(name), "/vendor/") && s.isFile("/vendor/autoload.php")
	switch index := cmp.Or(s.fileIn(name, "index.php"), s.fileIn(name, "index.html")); {
	case s.isDenied(name):
		http.Error(w, "Forbidden", http.StatusForbidden)
	case isComposers || private().MatchString(strings.TrimPrefix(name, "/.well-known")):
		s.runIndex(w, r)
	case hasRest && s.isFile(script+".php"):
		s.run(w, r, script+".php", "/"+rest)
	case s.isFile(name):
		s.send(w, r, name)
	case index != "" && name != "/" && !strings.HasSuffix(r.URL.Path, "/"):
		// Relative links need the slash. The address is relative too, as the router may have taken a prefix off.
		w.Header().Set("Location", strings.TrimSuffix("./"+path.Base(r.URL.EscapedPath())+"/?"+r.URL.RawQuery, "?"))
		w.WriteHeader(http.StatusMovedPermanently)
	case index != "":
		s.send(w, r, index)
	default:
		s.runIndex(w, r)
	}
}

// isDenied follows the one rule of Apache's that protects: an .htaccess that closes its whole folder.
func (s *site) isDenied(name string) bool {
	for folder := name; folder != "/"; folder = path.Dir(folder) {
		text, _ := os.ReadFile(filepath.Join(s.root, folder, ".htaccess"))
		// A rule for some files alone would follow a line such as <Files a>.
		rules, _, _ := strings.Cut(strings.ToLower(string(text)), "<files")
		if len(rules) > 0 && deniesAll().MatchString(rules) {
			return true
		}
	}
	return false
}

var deniesAll = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\x{FEFF}?\s*(?:require\s+all\s+denied|deny\s+from\s+all)\b`)
})

func (s *site) isFile(name string) bool {
	info, err := os.Stat(filepath.Join(s.root, name))
	return err == nil && info.Mode().IsRegular()
}

func (s *site) fileIn(folder, name string) string {
	if file := path.Join(folder, name); s.isFile(file) {
		return file
	}
	return ""
}

func (s *site) runIndex(w http.ResponseWriter, r *http.Request) {
	if s.isFile("/index.php") {
		s.run(w, r, "/index.php", "")
	} else {
		http.NotFound(w, r)
	}
}

// send never shows a script's source, in whatever letter case a file system finds it.
func (s *site) send(w http.ResponseWriter, r *http.Request, name string) {
	if strings.EqualFold(path.Ext(name), ".php") {
		s.run(w, r, name, "")
		return
	}
	file, err := os.Open(filepath.Join(s.root, name))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		http.ServeContent(w, r, name, info.ModTime(), file)
	}
}

func (s *site) run(w http.ResponseWriter, r *http.Request, script, pathInfo string) {
	// PHP must be told the length of a body.
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		gohost.RefuseBody(w, s.bodyBytes)
		return
	} else if err != nil {
		http.Error(w, "the request's body was cut short", http.StatusBadRequest)
		return
	}
	variables := requestVariables(r)
	maps.Copy(variables, map[string]string{
		"DOCUMENT_ROOT": s.root, "SCRIPT_FILENAME": filepath.Join(s.root, script), "SCRIPT_NAME": script,
		"CONTENT_LENGTH": strconv.Itoa(len(body)),
	})
	if pathInfo != "" {
		variables["PATH_INFO"] = pathInfo
	}
	answer, err := call(r.Context(), variables, body)
	if errors.Is(err, errHeaderTooLarge) {
		http.Error(w, err.Error(), http.StatusRequestHeaderFieldsTooLarge)
		return
	} else if err != nil {
		gohost.Log(r, "PHP gave no answer: "+err.Error())
		panic(http.ErrAbortHandler) // The router then treats it as any instance that broke off.
	}
	defer answer.body.Close()
	w.Header()["Content-Type"] = nil // None is guessed.
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	if _, err := io.Copy(flushing{w}, answer.body); err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		panic(http.ErrAbortHandler)
	}
}

// flushing passes on at once what a script has flushed.
type flushing struct{ to http.ResponseWriter }

func (f flushing) Write(content []byte) (int, error) {
	count, err := f.to.Write(content)
	return count, errors.Join(err, http.NewResponseController(f.to).Flush())
}

func requestVariables(r *http.Request) map[string]string {
	forwarded := r.Header.Get("X-Forwarded-For")
	variables := map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1", "SERVER_PROTOCOL": r.Proto, "REQUEST_METHOD": r.Method,
		"REQUEST_URI": r.RequestURI, "QUERY_STRING": r.URL.RawQuery, "CONTENT_TYPE": r.Header.Get("Content-Type"),
		"HTTP_HOST": r.Host, "SERVER_NAME": r.Host, "SERVER_PORT": "80", "REQUEST_SCHEME": "http",
		"REMOTE_ADDR": strings.TrimSpace(forwarded[strings.LastIndex(forwarded, ",")+1:]),
	}
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		variables["HTTPS"], variables["REQUEST_SCHEME"], variables["SERVER_PORT"] = "on", "https", "443"
	}
	if host, port, err := net.SplitHostPort(r.Host); err == nil {
		variables["SERVER_NAME"], variables["SERVER_PORT"] = host, port
	}
	for name, values := range r.Header {
		// With an underscore or a dot, a header could pass for one of ours. HTTP_PROXY would redirect the app's requests.
		if !strings.ContainsAny(name, "_.") && name != "Proxy" {
			separator := map[bool]string{true: "; ", false: ", "}[name == "Cookie"]
			variables["HTTP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = strings.Join(values, separator)
		}
	}
	return variables
}

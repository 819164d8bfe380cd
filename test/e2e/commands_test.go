package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"fission.local/fission/internal/pack"
)

// scriptCommands are what scripts have beyond testscript's own. docs/testing.md describes them.
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"http":        httpCommand,
		"eventually":  plain(2, eventuallyCommand),
		"exits":       plain(2, exitsCommand),
		"capture":     plain(2, captureCommand),
		"zip":         plain(2, zipCommand),
		"random":      plain(2, randomCommand),
		"serve":       plain(1, serveCommand),
		"unpack-home": plain(1, unpackHomeCommand),
		"needs": plain(1, func(ts *testscript.TestScript, programs []string) {
			scriptOf(ts).cluster.needs(scriptOf(ts).tb, programs...)
		}),
		"index": plain(3, func(ts *testscript.TestScript, args []string) {
			scriptOf(ts).cluster.useIndex(scriptOf(ts).tb, args[0], args[1], args[2:]...)
		}),
		"large-bodies": plain(1, func(ts *testscript.TestScript, args []string) {
			scriptOf(ts).cluster.wantDigests(scriptOf(ts).tb, args[0])
		}),
		"cluster": plain(0, func(ts *testscript.TestScript, flags []string) {
			scriptOf(ts).use(embedded.private(scriptOf(ts).tb, flags...), ts.Setenv)
		}),
		"home": plain(0, func(ts *testscript.TestScript, _ []string) {
			scriptOf(ts).use(embedded.unstarted(scriptOf(ts).tb), ts.Setenv)
		}),
	}
}

func plain(arguments int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < arguments {
			ts.Fatalf("this command takes no ! and at least %d arguments", arguments)
		}
		run(ts, args)
	}
}

// http [-X METHOD] [-H 'K: V']... [-d BODY | -d @FILE] [-status N] PATH-OR-URL
func httpCommand(ts *testscript.TestScript, negated bool, args []string) {
	head, body, err := request(ts, args)
	fmt.Fprint(ts.Stderr(), head)
	fmt.Fprint(ts.Stdout(), body)
	if negated && err == nil {
		ts.Fatalf("the request succeeded")
	} else if !negated {
		ts.Check(err)
	}
}

func request(ts *testscript.TestScript, args []string) (head, body string, err error) {
	flags, header := flag.NewFlagSet("http", flag.ContinueOnError), http.Header{}
	method, data, status := flags.String("X", http.MethodGet, ""), flags.String("d", "", ""), flags.Int("status", 0, "")
	flags.Func("H", "", func(line string) error {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
		return nil
	})
	ts.Check(flags.Parse(args))
	address := flags.Arg(0)
	if strings.HasPrefix(address, "/") {
		address = ts.Getenv("ROUTER") + address
	}
	if file, ok := strings.CutPrefix(*data, "@"); ok {
		*data = ts.ReadFile(file)
	}
	call, err := http.NewRequest(*method, address, strings.NewReader(*data))
	ts.Check(err)
	call.Header, call.Host, call.Close = header, header.Get("Host"), true
	client := http.Client{
		Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(call)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	var lines strings.Builder
	ts.Check(response.Header.Write(&lines))
	content, err := io.ReadAll(response.Body)
	if *status != response.StatusCode && (*status != 0 || response.StatusCode >= http.StatusBadRequest) {
		err = fmt.Errorf("the answer was %s", response.Status)
	}
	return response.Status + "\n" + strings.ReplaceAll(lines.String(), "\r", ""), string(content), err
}

// eventually [-not] REGEXP (http ARGS... | PROGRAM ARGS...)
func eventuallyCommand(ts *testscript.TestScript, args []string) {
	wanted := args[0] != "-not"
	if !wanted {
		args = args[1:]
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	var stdout, stderr string
	err := retry(func() error {
		if args[1] == "http" {
			stderr, stdout, _ = request(ts, args[2:])
		} else {
			_ = ts.Exec(args[1], args[2:]...)
			stdout, stderr = ts.ReadFile("stdout"), ts.ReadFile("stderr")
		}
		if (pattern.MatchString(stdout) || pattern.MatchString(stderr)) != wanted {
			return errors.New("it did not happen in time")
		}
		return nil
	})
	fmt.Fprint(ts.Stdout(), stdout)
	fmt.Fprint(ts.Stderr(), stderr)
	ts.Check(err)
}

// exits CODE PROGRAM ARGS...
func exitsCommand(ts *testscript.TestScript, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("wanted exit status %s, got: %v", args[0], err)
	}
}

// capture VARIABLE REGEXP
func captureCommand(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %#q in stdout", args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}

// zip FILE GLOB...
func zipCommand(ts *testscript.TestScript, args []string) {
	files, err := pack.Select(ts.MkAbs("."), args[1:], nil)
	ts.Check(err)
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(errors.Join(files.WriteZip(file), file.Close()))
}

// random FILE BYTES
func randomCommand(ts *testscript.TestScript, args []string) {
	size, err := strconv.ParseInt(args[1], 10, 64)
	ts.Check(err)
	var seed [32]byte
	copy(seed[:], args[0]+ts.Getenv("NS"))
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	_, err = io.CopyN(file, rand.NewChaCha8(seed), size)
	ts.Check(errors.Join(err, file.Close()))
}

// serve VARIABLE
func serveCommand(ts *testscript.TestScript, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs("."))))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
	ts.Setenv(args[0]+"_PORT", server.URL[strings.LastIndex(server.URL, ":")+1:])
}

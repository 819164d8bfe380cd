package binary

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes/gohost"
)

// program answers each request with the output of one run.
type program struct {
	name            string
	argv, variables []string
	load            gohost.Load
}

func (p *program) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A program must not act on half of a body, and is told its length.
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		gohost.RefuseBody(w, p.load.BodyBytes)
		return
	}
	if err != nil {
		http.Error(w, "the request's body was cut short", http.StatusBadRequest)
		return
	}
	command := exec.Command(p.argv[0], p.argv[1:]...)
	// The function's own variables come last, so that no caller can replace one.
	command.Env, command.Stdin = append(requestVariables(r, len(body)), p.variables...), bytes.NewReader(body)
	output, stderr := &boundedOutput{limit: p.load.BodyBytes}, &procgroup.Tail{Size: 2 << 10}
	log := io.MultiWriter(stderr, gohost.CallOutput{File: os.Stderr, Request: r})
	if err := procgroup.Unrecorded().Run(r.Context(), command, output, log); err != nil {
		cause := p.explain(err)
		gohost.Log(r, cause)
		gohost.Fail(w, p.load.WithAdvice(strings.TrimSpace(cause+"\n"+stderr.String())))
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(output.content)))
	_, _ = w.Write(output.content)
}

func (p *program) explain(err error) string {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return p.name + " " + procgroup.EndingOf(exit)
	}
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return p.name + " was compiled for another system or processor than the one that runs the function"
	case errors.Is(err, syscall.ENOENT):
		return p.name + " needs a dynamic loader that is not installed where the function runs; link it statically"
	}
	return fmt.Sprintf("%s was stopped: %v", p.name, err)
}

func requestVariables(r *http.Request, length int) []string {
	variables := []string{
		"REQUEST_METHOD=" + r.Method, "REQUEST_URI=" + r.RequestURI, "QUERY_STRING=" + r.URL.RawQuery,
		"CONTENT_LENGTH=" + strconv.Itoa(length),
	}
	for header, values := range r.Header {
		// Fission keeps the hyphens, but a shell can read only the name without them.
		name := strings.ToUpper(header)
		portable := strings.ReplaceAll(name, "-", "_")
		spoofed := strings.Contains(name, "_") && !strings.HasPrefix(name, "X-FISSION-PARAMS-") &&
			(strings.HasPrefix(portable, "X_FISSION_") || strings.HasPrefix(portable, "X_FORWARDED_"))
		// HTTP_PROXY would let a caller redirect the function's own requests.
		if name != "PROXY" && !spoofed {
			variables = append(variables, "HTTP_"+name+"="+values[0], "HTTP_"+portable+"="+values[0])
		}
	}
	return variables
}

// boundedOutput buffers the output, since the exit code decides whether it is sent.
type boundedOutput struct {
	limit   int64
	content []byte
}

func (b *boundedOutput) Write(output []byte) (int, error) {
	if int64(len(b.content)+len(output)) > b.limit {
		return 0, fmt.Errorf("its output is larger than the limit of %d bytes (--max-body-size)", b.limit)
	}
	b.content = append(b.content, output...)
	return len(output), nil
}

package dev

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// binding is what some keys do. The hint shows the first.
type binding struct {
	keys, does string
	run        func(ctx context.Context)
}

func (s *session) bindings() []binding {
	return []binding{
		{"t\r\n", "test", func(ctx context.Context) { s.call(ctx, 0) }},
		{"r", "redeploy", func(context.Context) { s.deployAgain() }},
		{"c\f", "clear", func(context.Context) { s.clear() }},
		{"qx\x04", "quit", func(context.Context) { s.quit() }},
	}
}

func (s *session) showKeys() {
	if !s.interactive {
		return
	}
	format, args := "", []any{}
	if count := len(s.endpoints()); count > 1 {
		format, args = "  %s %s", []any{term.Bold(fmt.Sprintf("1-%d", min(count, 9))), term.Dim("choose and test")}
	}
	for _, binding := range s.bindings() {
		format, args = format+"  %s %s", append(args, term.Bold(binding.keys[:1]), term.Dim(binding.does))
	}
	s.IO.Linef(format+"\n", args...)
}

func (s *session) handleKeys(ctx context.Context, keys <-chan byte) {
	for {
		select {
		case <-ctx.Done():
			return
		case key, open := <-keys:
			if !open {
				s.quit()
				return
			}
			s.press(ctx, key)
		}
	}
}

func (s *session) press(ctx context.Context, key byte) {
	for _, binding := range s.bindings() {
		if strings.Contains(binding.keys, strings.ToLower(string(rune(key)))) {
			binding.run(ctx)
			return
		}
	}
	switch {
	case key >= '1' && key <= '9':
		s.call(ctx, int(key-'0'))
	case key == '?' || key == 'h':
		s.showEndpoints()
	}
}

func (s *session) clear() {
	fmt.Fprint(s.IO.Out, "\x1b[H\x1b[2J")
	s.showEndpoints()
}

// call tests the endpoint of that number or, given 0, the one that was tested last.
func (s *session) call(ctx context.Context, number int) {
	endpoints := s.endpoints()
	if number > 0 && number <= len(endpoints) {
		s.chosen = number - 1
	}
	if len(endpoints) == 0 || number > len(endpoints) {
		s.say("%s", term.Dim("there is no such function to test yet"))
		return
	}
	chosen := endpoints[min(s.chosen, len(endpoints)-1)]
	s.spawn(func() {
		if err := s.invoke(ctx, chosen); err != nil && ctx.Err() == nil {
			s.fail("calling "+chosen.target.String(), err)
		}
	})
}

// invoke shows the answer. The request's own line comes with all the others.
func (s *session) invoke(ctx context.Context, chosen endpoint) error {
	const mostBytes = 4 << 10
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	response, err := client.Invoke(ctx, chosen.namespace, chosen.target, api.Call{Method: chosen.testMethod()})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, mostBytes+1))
	text := strings.TrimRight(string(body[:min(len(body), mostBytes)]), "\r\n")
	switch {
	case len(body) == 0:
		text = "(no body)"
	case !strings.HasPrefix(http.DetectContentType(body), "text/"):
		text = "(not text: " + response.Header.Get("Content-Type") + ")"
	case len(body) > mostBytes:
		text += "…"
	}
	s.say("%s %s", statusStyle(response.StatusCode)("←"), strings.ReplaceAll(text, "\n", "\n"+indent))
	return err
}

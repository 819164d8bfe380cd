package logs

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
)

func TestLevelsAreReadAsCommonLoggersWriteThem(t *testing.T) {
	for text, want := range map[string]api.Level{
		"ERROR GET /items?level=debug failed": api.LevelError, "GET /a?level=error&WARN": api.LevelInfo,
		`{"level":50,"msg":"INFO"}`:                      api.LevelError,
		`{"time": 1, "severity": "WARNING"}`:             api.LevelWarn,
		`{"msg": "ERROR"}`:                               api.LevelInfo,
		"WARNING:root:low stock":                         api.LevelWarn,
		"[2026-01-31 12:00:00,000] ERROR in app: broken": api.LevelError,
		"2026/01/31 12:00:00 DEBUG cache miss":           api.LevelDebug,
		"time=2026-01-31T12:00:00Z level=warn msg=ERROR": api.LevelWarn,
		"no error here, and NO_ERROR either":             api.LevelInfo,
	} {
		if got := levelOf(text, ""); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAFilterOnStoredLinesAgreesWithOneOnDecodedLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(name string, values ...string) string { return rapid.SampledFrom(values).Draw(t, name) }
		pieces := rapid.SampledFrom([]string{"a", "<é>", "\t", `"`, `\`, `,"text":`, `"pod":"p"`, "}\n", "\u2028", "ERROR "})
		line := api.LogLine{
			Time: time.Unix(rapid.Int64Range(1, 3).Draw(t, "time"), 0), Pod: pick("pod", "p", "q"),
			RequestID: pick("id", "", "r-1", "r-2"), Level: api.Level(pick("level", "", "debug", "warn")),
			Text: strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""),
		}
		options := api.LogOptions{
			Pod: pick("wanted pod", "", "p"), RequestID: pick("wanted id", "", "r-1"), Since: time.Unix(2, 0),
			Grep: pick("grep", "", "^a", "<é>$", `\\"`), Level: api.Level(pick("wanted level", "", "info", "error")),
		}
		want := (options.Pod == "" || options.Pod == line.Pod) && strings.Contains(line.RequestID, options.RequestID) &&
			!line.Time.Before(options.Since) && regexp.MustCompile(options.Grep).MatchString(line.Text) &&
			levelOf(line.Text, line.Level).Rank() >= options.Level.Rank()
		stored, _ := json.Marshal(line)
		if f, _ := newFilter(options); f.accepts(append(stored, '\n')) != want {
			t.Fatalf("want %t for %s", want, stored)
		}
	})
}

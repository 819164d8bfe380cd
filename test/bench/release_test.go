package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
)

// BenchmarkHandover compares the longest wait of a request, while an app with data is released, with the app's own
// start plus its release command.
func BenchmarkHandover(b *testing.B) {
	p := newPlatform(b, local.Embedded)
	releases := map[string]string{"express": `node -e "require('express')"`, "fastapi": "python3 -c 'import sqlite3'"}
	for _, f := range frameworks {
		b.Run(f.name, func(b *testing.B) {
			p.environment(b, f.language)
			own, deployed, release := f.project(b, f.app), f.project(b, f.app), releases[f.name]
			prereq.Programs(b, strings.Fields(f.install)[0])
			printed(b, "sh", "-c", `cd "$0" && `+f.install, own)
			deploy := func() { p.run(b, "deploy", deployed, "--name", f.name, "--writes", "keep", "--release", release) }
			deploy()
			compare(b, "ms", func() float64 {
				p.serial++
				f.save(b, deployed, f.app, fmt.Sprint("version ", p.serial))
				p.settle(b)
				return longestWait(b, p.functionURL(f.name), deploy)
			}, func() float64 {
				p.settle(b)
				return milliseconds(func() { printed(b, "sh", "-c", `cd "$0" && `+release, own) }) + f.timeOwnStart(b, own)
			})
		})
	}
}

// longestWait sends one request after another during some work.
func longestWait(b *testing.B, url string, work func()) float64 {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	result := make(chan float64, 1)
	go func() {
		var longest float64
		for ctx.Err() == nil {
			longest = max(longest, milliseconds(func() {
				response, err := client.Get(url)
				if err == nil {
					_, err = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
				if err != nil || response.StatusCode != http.StatusOK {
					b.Errorf("a request failed: %v %v", response, err)
					stop()
				}
			}))
		}
		result <- longest
	}()
	work()
	stop()
	return <-result
}

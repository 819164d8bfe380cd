package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// Each of these prints its query four times, in different ways and with a pause between.
var printingFunctions = map[string]string{
	"node.js": `module.exports = async ({ request: { url } }) => {
		process.stdout.write('1 ');
		await new Promise((resolve) => setTimeout(resolve, 50));
		process.stdout.write(Buffer.from(url + '\n'));
		console.error('2', url);
		await new Promise((resolve) => setImmediate(() => resolve(console.log('3', url))));
		process.stdout.write('4 ' + url);
		return { status: 200 };
	};`,
	"node-app.js": `require('http').createServer((request, response) => {
		console.log('1', request.url);
		request.on('data', () => {}).on('end', () => setTimeout(() => {
			for (const number of [2, 3, 4]) console.log(String(number), request.url);
			response.end();
		}, 50));
	}).listen(3000);`,
	"flask.py": `import logging, sys, time
from flask import current_app, request
logging.basicConfig(format="%(message)s")
def main():
    print("1", end=" ")
    time.sleep(0.05)
    print(request.full_path)
    current_app.logger.info("2 %s", request.full_path)
    sys.stdout.buffer.write(f"3 {request.full_path}\n".encode())
    sys.stdout.write(f"4 {request.full_path}")
    return ""`,
	"asgi.py": `import asyncio
async def app(scope, receive, send):
    if scope["type"] == "http":
        for number in 1, 2, 3, 4:
            print(number, end=" ")
            await asyncio.sleep(0.01)
            await asyncio.to_thread(print, "/?" + scope["query_string"].decode())
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body"})`,
	"handler.go": `package main
import ("fmt"; "log"; "log/slog"; "net/http"; "os"; "time")
func Handler(_ http.ResponseWriter, r *http.Request) {
	log.SetFlags(0)
	fmt.Print("1 ")
	time.Sleep(50 * time.Millisecond)
	fmt.Println(r.URL)
	log.Print("2 ", r.URL)
	fmt.Fprintf(os.Stderr, "3 %s\n", r.URL)
	slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug).Print("not shown")
	fmt.Printf("4 %s", r.URL)
}`,
	"shell.sh": `#!/bin/sh
for number in 1 2 3 4; do printf '%s ' $number >&2; sleep 0.01; echo "$REQUEST_URI" >&2; done`,
}

func TestEachLineOfFiftyCallsAtOnceHasItsOwnCallsID(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node", "python3", "go")
	for file, source := range printingFunctions {
		t.Run(file, func(t *testing.T) {
			name := strings.TrimSuffix(file, filepath.Ext(file))
			c.run(t, "fn", "create", name, "--requestsperpod", "50", "--code", writeFile(t, "f"+filepath.Ext(file), source))
			var want []string
			var mu sync.Mutex
			var calls sync.WaitGroup
			for n := range 50 {
				calls.Go(func() {
					response, err := patientClient.Post(fmt.Sprint(c.functionURL(name), "/?n=", n), "text/plain",
						strings.NewReader("x"))
					if err == nil { // A caller that leaves before the answer's end would add a line to the log.
						_, err = io.Copy(io.Discard, response.Body)
					}
					if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
						t.Errorf("got %v (%v)", response, err)
						return
					}
					mu.Lock()
					defer mu.Unlock()
					for line := 1; line <= 4; line++ {
						id := response.Header.Get(api.RequestIDHeader)
						want = append(want, fmt.Sprint(id, " ", line), fmt.Sprint(id, " /?n=", n))
					}
				})
			}
			calls.Wait()
			var got []string
			eventually(t, func() error {
				got = nil
				for line, err := range c.client(t).Logs(t.Context(), "default", name, api.LogOptions{Tail: -1}) {
					if err != nil {
						return err
					}
					// Words are compared, since a busy machine can pause a line for so long that its start is logged alone.
					for word := range strings.FieldsSeq(line.Text) {
						got = append(got, line.RequestID+" "+word)
					}
				}
				if len(got) < len(want) {
					return fmt.Errorf("the log has only %q", got)
				}
				return nil
			})
			slices.Sort(want)
			if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("the log has\n%s", strings.Join(got, "\n"))
			}
		})
	}
}

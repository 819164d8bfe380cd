package bench

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

type load struct{ rate, medianMicroseconds float64 }

// wrk loads a URL, first to warm it and then to measure. Any error or unanswered request
// fails the benchmark. Launch, if given, is the start of the command line.
func wrk(b *testing.B, url string, connections int, launch ...string) load {
	prereq.Programs(b, "wrk")
	if launch == nil {
		launch = alone(b, "wrk")
	}
	var text string
	for _, duration := range []string{"1s", "3s"} {
		command := slices.Concat(launch, []string{
			"-t1", fmt.Sprint("-c", connections), "-d" + duration, "--timeout", "3s", "--latency", url,
		})
		text = string(printed(b, command[0], command[1:]...))
	}
	if regexp.MustCompile(`Socket errors|Non-2xx`).MatchString(text) {
		b.Error(text)
	}
	find := func(pattern string) string {
		return regexp.MustCompile(pattern + `\s+(\S+)`).FindStringSubmatch(text)[1]
	}
	return load{
		must(strconv.ParseFloat(find(`Requests/sec:`), 64)),
		float64(must(time.ParseDuration(find(` 50%`)))) / float64(time.Microsecond),
	}
}

// alone starts a command line in a session of its own. Linux shares the processors out among sessions, and the
// embedded server has one, so a load generator must not share the baseline's either.
func alone(b *testing.B, program string) []string {
	if runtime.GOOS != "linux" {
		return []string{program}
	}
	prereq.Programs(b, "setsid")
	return []string{"setsid", "--wait", program}
}

// serve runs a server until the benchmark ends, and returns once it listens. Command gets its address.
func serve(b *testing.B, command func(address string) *exec.Cmd) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address = listener.Addr().String()
	listener.Close()
	server := command(address)
	prereq.Programs(b, server.Args[0])
	must(0, server.Start())
	b.Cleanup(func() { _ = server.Process.Signal(syscall.SIGTERM); _ = server.Wait() })
	await(b, server.Args[0], func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

const nginxConfig = `daemon off; worker_processes auto; pid nginx.pid; error_log /dev/null;
events { worker_connections 4096; }
http {
	access_log off; keepalive_requests 100000000; client_max_body_size 0;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	upstream app { server %s; keepalive 512; keepalive_requests 100000000; }
	server {
		listen %s backlog=4096;
		location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
			proxy_buffering off; proxy_request_buffering off; }
	}
}`

func behindNginx(b *testing.B, upstream string) (url string) {
	return "http://" + serve(b, func(address string) *exec.Cmd {
		config := saved("nginx.conf", fmt.Sprintf(nginxConfig, upstream, address))
		return exec.Command("nginx", "-p", filepath.Dir(config), "-c", config)
	}) + "/"
}

func bareNode(b *testing.B, handler string) (url string) {
	return behindNginx(b, serve(b, func(address string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address)
		return exec.Command("node", "-e",
			fmt.Sprintf("require('http').createServer({keepAliveTimeout: 0}, %s).listen(%s, %q, 4096)", handler, port, host))
	}))
}

const goHello = `package main

import (
	"net/http"
	"os"
)

func main() {
	hello := func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("hello")) }
	panic(http.ListenAndServe(os.Args[1], http.HandlerFunc(hello)))
}
`

// goServer builds a program called hello, whose argument is its address.
func goServer(b *testing.B) (program string) {
	program = filepath.Join(b.TempDir(), "hello")
	printed(b, "go", "build", "-o", program, saved("hello.go", goHello))
	return program
}

func bareGo(b *testing.B) (url string) {
	program := goServer(b)
	return behindNginx(b, serve(b, func(address string) *exec.Cmd { return exec.Command(program, address) }))
}

func compareRates(b *testing.B, ours, baseline string, connections int) {
	expect(b, ours, "hello")
	expect(b, baseline, "hello")
	compare(b, "req/s", func() float64 { return wrk(b, ours, connections).rate },
		func() float64 { return wrk(b, baseline, connections).rate })
}

func (p *platform) benchmarkWarmNode(b *testing.B) {
	p.environment(b, node)
	ours := p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"))
	baseline := bareNode(b, "(_, response) => response.end('hello')")
	for _, connections := range []int{50, 500} {
		b.Run(fmt.Sprint(connections), func(b *testing.B) { compareRates(b, ours, baseline, connections) })
	}
	b.Run("1", func(b *testing.B) {
		compare(b, "µs", func() float64 { return wrk(b, ours, 1).medianMicroseconds },
			func() float64 { return wrk(b, baseline, 1).medianMicroseconds })
	})
}

const nodeServer = "require('http').createServer((_, response) => response.end('hello'))" +
	".listen(process.env.PORT, '127.0.0.1');\n"

// startedByHand runs a command line with $PORT in a folder, behind nginx.
func startedByHand(b *testing.B, dir, line string) (url string) {
	return behindNginx(b, serve(b, func(address string) *exec.Cmd {
		_, port, _ := net.SplitHostPort(address)
		server := exec.Command("sh", "-c", "exec "+line)
		server.Dir, server.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "NODE_ENV=production", "PORT=" + port}
		return server
	}))
}

// BenchmarkWarmServers compares servers and apps on an embedded cluster with the same ones behind nginx.
func BenchmarkWarmServers(b *testing.B) {
	p := newPlatform(b, local.Embedded)
	command := func(b *testing.B, l language, dir, line string) {
		p.environment(b, l)
		p.run(b, "fn", "create", "hello", "--env", string(l.runtime), "--deploy", dir, "--command", line)
		compareRates(b, p.functionURL("hello"), startedByHand(b, dir, line), 50)
	}
	b.Run("command/go", func(b *testing.B) {
		command(b, language{runtime: api.Binary}, filepath.Dir(goServer(b)), "./hello 127.0.0.1:$PORT")
	})
	b.Run("command/node", func(b *testing.B) {
		command(b, node, filepath.Dir(saved("server.js", nodeServer)), "node server.js")
	})
	for _, f := range frameworks {
		if f.name != "express" && f.name != "fastapi" {
			continue
		}
		b.Run(f.name, func(b *testing.B) {
			p.environment(b, f.language)
			own := f.project(b, f.app)
			prereq.Programs(b, strings.Fields(f.install)[0])
			printed(b, "sh", "-c", `cd "$0" && `+f.install, own)
			p.run(b, "deploy", f.project(b, f.app), "--name", "app")
			compareRates(b, p.functionURL("app"), startedByHand(b, own, f.start), 50)
		})
	}
}

const flaskHello = "from flask import request\n\ndef main():\n    return request.args.get('say', 'hello')\n"

func (p *platform) benchmarkWarmFlask(b *testing.B) {
	p.environment(b, python)
	app := saved("app.py",
		flaskHello+"\nimport flask\napp = flask.Flask(__name__)\napp.add_url_rule('/', view_func=main)\n")
	baseline := behindNginx(b, serve(b, func(address string) *exec.Cmd {
		return exec.Command("gunicorn", "--workers", "1", "--bind", address, "--chdir", filepath.Dir(app), "app:app")
	}))
	compareRates(b, p.deploy(b, python, "hello", flaskHello), baseline, 50)
}

func (p *platform) benchmarkEcho(b *testing.B) {
	p.environment(b, node)
	body := make([]byte, 1<<20)
	rand.Read(body)
	rate := func(url string) func() float64 {
		const connections, each = 10, 100
		return func() float64 {
			return 1000 * connections * each / milliseconds(func() {
				atOnce(connections, func(int) {
					answer := bytes.NewBuffer(make([]byte, 0, 2*len(body)))
					for range each {
						answer.Reset()
						response := must(client.Post(url, "application/octet-stream", bytes.NewReader(body)))
						_, err := io.Copy(answer, response.Body)
						response.Body.Close()
						if err != nil || !bytes.Equal(answer.Bytes(), body) {
							b.Errorf("%s answered %s with %d other bytes: %v", url, response.Status, answer.Len(), err)
						}
					}
				})
			})
		}
	}
	compare(b, "req/s",
		rate(p.deploy(b, node, "echo", "module.exports = ({request}) => ({status: 200, body: request.body})")),
		rate(bareNode(b, "(request, response) => { const parts = []; "+
			"request.on('data', part => parts.push(part)).on('end', () => response.end(Buffer.concat(parts))) }")))
}

// benchmarkSecondInstance compares two instances of a function that only computes with one.
func (p *platform) benchmarkSecondInstance(b *testing.B) {
	p.environment(b, node)
	const busy = "module.exports = () => { let n = 0; for (let i = 0; i < 2e6; i++) n = (n * 31 + i) % 1009; " +
		"return {status: 200, body: n < 0 ? '' : 'hello'} }"
	instances := func(count string) string {
		return p.deploy(b, node, "busy-"+count, busy, "--requestsperpod", "4", "--concurrency", count)
	}
	compareRates(b, instances("2"), instances("1"), 8)
}

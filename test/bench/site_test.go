package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/pkg/local"
)

const nginxFilesConfig = `daemon off; worker_processes auto; pid nginx.pid; error_log /dev/null; %s
events { worker_connections 4096; }
http {
	access_log off; keepalive_requests 100000000; sendfile on; tcp_nopush on;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	server { listen %s backlog=4096; root %s; }
}`

// BenchmarkSite compares a static file on an embedded cluster with the same from nginx.
func BenchmarkSite(b *testing.B) {
	folder := filepath.Dir(saved("index.html", "hello"))
	sizes := []int{1, 20, 200}
	content := func(size int) string { return strings.Repeat("a", size<<10) }
	for _, size := range sizes {
		must(0, os.WriteFile(filepath.Join(folder, fmt.Sprint(size, ".txt")), []byte(content(size)), 0o644))
	}
	p := newPlatform(b, local.Embedded)
	p.run(b, "deploy", folder, "--name", "site", "--prefix", "/")
	nginx := "http://" + serve(b, func(address string) *exec.Cmd {
		user := ""
		if os.Getuid() == 0 {
			user = "user root;" // Its workers could not read the folder as nobody.
		}
		config := saved("nginx.conf", fmt.Sprintf(nginxFilesConfig, user, address, folder))
		return exec.Command("nginx", "-p", filepath.Dir(config), "-c", config)
	})
	for _, size := range sizes {
		b.Run(fmt.Sprint(size, "KiB"), func(b *testing.B) {
			ours, baseline := fmt.Sprint(p.RouterURL, "/", size, ".txt"), fmt.Sprint(nginx, "/", size, ".txt")
			expect(b, ours, content(size))
			expect(b, baseline, content(size))
			compare(b, "req/s", func() float64 { return wrk(b, ours, 50).rate },
				func() float64 { return wrk(b, baseline, 50).rate })
		})
	}
}

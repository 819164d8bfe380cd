// Package buckettest gives tests a real S3 server: SeaweedFS.
package buckettest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/internal/storage/bucket"
)

// Start returns the config of an empty bucket, whose server runs on loopback until the test ends.
func Start(tb testing.TB) bucket.Config {
	tb.Helper()
	prereq.Programs(tb, "weed")
	dir := tb.TempDir()
	args := []string{
		"server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0",
		"-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3"), "-filer.localSocket=" + filepath.Join(dir, "f"),
	}
	var port string
	var held []net.Listener
	for _, flag := range []string{"master", "volume", "filer", "s3"} {
		for _, suffix := range []string{".port.grpc=", ".port="} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				tb.Fatal(err)
			}
			port, held = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), append(held, listener)
			args = append(args, "-"+flag+suffix+port)
		}
	}
	for _, listener := range held {
		listener.Close()
	}
	log, _ := os.Create(filepath.Join(dir, "log"))
	server := exec.Command("weed", args...)
	server.Dir, server.Stdout, server.Stderr = dir, log, log
	server.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID=tester", "AWS_SECRET_ACCESS_KEY=secret")
	if err := server.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait(); log.Close() })

	// SeaweedFS makes a bucket when its administrator first writes to it.
	config := bucket.Config{
		URL: "s3://tests/some/prefix", Endpoint: "http://127.0.0.1:" + port, Region: "us-east-1", Owner: "tester",
		Secret: map[string][]byte{"AWS_ACCESS_KEY_ID": []byte("tester"), "AWS_SECRET_ACCESS_KEY": []byte("secret\n")},
	}
	opened, err := bucket.Open(config)
	for deadline := time.Now().Add(3 * time.Minute); opened != nil && time.Now().Before(deadline); {
		if err = opened.Check(); err == nil {
			return config
		}
		time.Sleep(200 * time.Millisecond)
	}
	said, _ := os.ReadFile(log.Name())
	tb.Fatal(fmt.Errorf("SeaweedFS does not work: %w\n%s", err, said[max(len(said)-3000, 0):]))
	return config
}

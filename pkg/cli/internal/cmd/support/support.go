// Package support holds "fission support dump".
package support

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// logBytes is how much of the end of each component's log is included.
const logBytes = 2 << 20

// Command is "fission support". Diagnose gives the findings of "fission doctor".
func Command(f *cmdutil.Factory, diagnose func(context.Context, *cmdutil.Factory) []local.Finding) *cobra.Command {
	var file, folder string
	dump := &cobra.Command{
		Use:   "dump",
		Short: "Write one file for a bug report, with no secret in it",
		Long: `Write a zip with the versions, the findings of "fission doctor", every object's settings and status, the
pods, the recent traffic and the components' own logs. It has no code, functions' logs, Secrets or ConfigMaps, and
the values of those and of variables are blanked wherever else they appear.`,
		Example: "fission support dump --file report.zip",
	}
	dump.Flags().StringVar(&file, "file", "", "The `file` to write (default fission-support-TIME.zip)")
	dump.Flags().StringVarP(&folder, "output", "o", "", "The `folder` to write it in")
	dump.RunE = func(cmd *cobra.Command, _ []string) error {
		r := &report{Factory: f, files: map[string][]byte{}}
		r.add("doctor.json", diagnose(cmd.Context(), f), nil)
		r.collect(cmd.Context())
		path := filepath.Join(folder, cmp.Or(file, "fission-support-"+f.Now().UTC().Format("20060102-150405")+".zip"))
		if err := r.write(path); err != nil {
			return err
		}
		f.IO.Linef("%s", path)
		f.IO.Notef("It has the names of your functions, routes and hosts. Look through it before you share it.")
		return nil
	}
	return cmdutil.Group("support", "Gather what a bug report needs", dump)
}

// report goes on past each failure, since a cluster that is broken is the one to report.
type report struct {
	*cmdutil.Factory
	files   map[string][]byte
	secrets secrets
}

func (r *report) add(name string, value any, err error) {
	if err != nil {
		r.files["problems.txt"] = fmt.Appendf(r.files["problems.txt"], "%s: %v\n", name, err)
	} else if text, isText := value.([]byte); isText {
		r.files[name] = text[max(len(text)-logBytes, 0):]
	} else {
		r.files[name], _ = json.MarshalIndent(value, "", "  ")
	}
}

func (r *report) collect(ctx context.Context) {
	r.add("client.json", map[string]any{"build": version.Info(), "os": runtime.GOOS, "arch": runtime.GOARCH}, nil)
	status, err := r.Status(ctx)
	r.add("status.json", status, err)
	r.AllowAnyProtocol()
	client, err := r.Client(ctx)
	if err == nil {
		r.secrets.add(client.Token)
		err = r.collectObjects(ctx, client)
	}
	if err != nil {
		// A crash's last output is in the logs and the events, and without the Secrets it cannot be cleaned.
		r.add("objects", nil, err)
		r.collectLogs(ctx, status, withoutOutput)
		return
	}
	r.collectLogs(ctx, status, bytes.Clone)
	info, err := client.Info(ctx)
	r.add("server.json", info, err)
	live, err := client.Live(ctx, "")
	r.add("pods.json", live, err)
	traffic, err := client.Traffic(ctx, "")
	r.add("traffic.json", traffic, err)
}

func (r *report) collectObjects(ctx context.Context, client *api.Client) error {
	for _, kind := range api.Kinds() {
		objects, err := client.Objects(kind).List(ctx, "")
		if err != nil {
			return err
		}
		if kind == api.KindSecret || kind == api.KindConfigMap {
			if err := r.secrets.addData(ctx, client, objects); err != nil {
				return err
			}
			continue
		}
		var tree any
		text, _ := json.Marshal(objects)
		err = json.Unmarshal(text, &tree)
		r.add("objects/"+string(kind)+".json", r.secrets.redact("", tree), err)
	}
	return nil
}

func (r *report) collectLogs(ctx context.Context, status local.Status, clean func([]byte) []byte) {
	if status.Log != "" {
		text, err := os.ReadFile(status.Log)
		r.add("logs/server.log", clean(text), err)
	}
	if status.Kubeconfig == "" && status.Context == "" {
		return
	}
	cluster, err := kube.Load(status.Kubeconfig, status.Context)
	if err != nil {
		r.add("logs", nil, err)
		return
	}
	pods, _, err := cluster.Pods().List(ctx, kube.Namespace, metav1.ListOptions{LabelSelector: kube.ComponentLabel})
	if err != nil {
		r.add("logs", nil, err)
	}
	for _, pod := range pods {
		text, err := cluster.Pods().Request(http.MethodGet, pod.Namespace, pod.Name).SubResource("log").
			Param("tailLines", "5000").DoRaw(ctx)
		r.add("logs/"+pod.Name+".log", clean(text), err)
	}
}

func (r *report) write(path string) error {
	var content bytes.Buffer
	archive, blank := zip.NewWriter(&content), r.secrets.replacer()
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: r.Now()})
		if err == nil {
			_, err = blank.WriteString(entry, withoutURLCredentials(string(r.files[name])))
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content.Bytes(), 0o600))
}

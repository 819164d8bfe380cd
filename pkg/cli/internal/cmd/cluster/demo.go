package cluster

import (
	"context"
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

//go:embed samples
var samples embed.FS

const demoName = "demo"

// demo deploys a sample and calls it. A function of that name, which the user may have edited, stays as it is.
func demo(ctx context.Context, f *cmdutil.Factory, status local.Status) error {
	sample := sampleFor(status.Driver)
	f.IO.Notef("")
	_, err := cmdutil.Get[*api.Function](ctx, f, demoName)
	if apierrors.IsNotFound(err) {
		err = deploySample(ctx, f, sample)
	}
	if err != nil {
		return err
	}
	program := programName()
	f.IO.Notef("\n$ %s", term.Bold(program+" fn test "+demoName))
	if err := invoke.Print(ctx, f.Session, api.Target{Function: demoName}, api.Call{}); err != nil {
		return err
	}
	f.IO.Notef("\nWhat to type next:")
	for _, line := range term.Align([][]string{
		{"curl " + status.RouterURL + "/" + demoName, "# call it over HTTP"},
		{program + " fn get " + demoName + " > " + sample, "# fetch its code, and edit that"},
		{program + " fn update " + demoName + " --code " + sample, "# deploy your change"},
		{program + " down", "# stop the cluster"},
	}) {
		f.IO.Notef("  %s", line)
	}
	return nil
}

// sampleFor picks a language that the cluster has. Pods bring their own.
func sampleFor(driver local.Driver) string {
	if _, err := exec.LookPath("node"); err == nil || driver != local.Embedded {
		return "demo.js"
	}
	if _, err := exec.LookPath("python3"); err == nil {
		return "demo.py"
	}
	return "demo.sh"
}

func deploySample(ctx context.Context, f *cmdutil.Factory, sample string) error {
	source, err := samples.ReadFile("samples/" + sample)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "fission-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, sample)
	if err := os.WriteFile(file, source, 0o600); err != nil {
		return err
	}
	d, err := edit.InCluster(ctx, f.Session)
	if err != nil {
		return err
	}
	route := &api.HTTPTriggerSpec{RelativeURL: "/" + demoName}
	return d.Deploy(ctx, &edit.Function{Name: demoName, Code: edit.Code{File: file}, Route: route})
}

// programName is how the user can run this program again. What "go run" builds is not on PATH.
func programName() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/fission"
	}
	return shellescape.Quote(os.Args[0])
}

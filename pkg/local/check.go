package local

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/local/internal/nodes"
	"fission.local/fission/pkg/local/internal/serverimage"
)

// Verdict is how a check came out.
type Verdict string

// The values of Verdict.
const (
	Passed Verdict = "ok"
	// Warning is something that this cluster can do without.
	Warning Verdict = "warning"
	Failed  Verdict = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// Judge makes a finding that has passed if problem is nil, and has the verdict otherwise.
// The problem's first line is the message, and its further lines are the fix.
func Judge(check, passed string, verdict Verdict, problem error) Finding {
	if problem == nil {
		return Finding{Check: check, Verdict: Passed, Message: passed}
	}
	message, fix, _ := strings.Cut(problem.Error(), "\n")
	return Finding{check, verdict, message, fix}
}

// CheckMachine reports on all that a local cluster needs, whether or not there is one yet.
func (h Home) CheckMachine(ctx context.Context) []Finding {
	options, err := h.readState()
	findings := []Finding{Judge("home", h.Dir, Failed, err), h.checkDisk(options.Driver)}
	if status, _ := h.Status(ctx); !status.Running {
		findings = append(findings, checkPort(options))
	}
	// An embedded cluster needs no engine, and its functions may escape their confinement through one.
	if options.Driver != Embedded {
		findings = append(findings, checkEngine(ctx, options)...)
	}
	if options.Driver != Kind {
		findings = append(findings, checkLanguages(ctx)...)
	}
	return findings
}

func checkEngine(ctx context.Context, options UpOptions) (findings []Finding) {
	// Before the first "up", kind is only a possibility.
	forKind := Warning
	if options.Driver == Kind {
		forKind = Failed
	}
	engine, arch, err := nodes.FindEngine(ctx, "")
	findings = append(findings, Judge("engine", fmt.Sprintf("%s answers, on %s", engine, arch), forKind, err))
	if err == nil {
		_, err = serverimage.Find(arch)
		if options.ServerImage != "" {
			err = nil
		}
		findings = append(findings,
			Judge("server image", "it can be made from this program", forKind, err),
			Judge("inotify", "the limits suit a kind cluster", forKind, nodes.CheckInotify(os.DirFS("/"), 1+options.Workers)),
			checkCgroups(os.DirFS("/")))
		if err := nodes.CheckInotifyForPods(os.DirFS("/"), 1+options.Workers); err != nil {
			findings = append(findings, Judge("inotify", "", Warning, err))
		}
	}
	return findings
}

// CheckKubernetes reports what may surprise in the cluster that commands go to, if that is an installation.
// It finds nothing for a user who may not look at the nodes.
func (h Home) CheckKubernetes(ctx context.Context) (findings []Finding) {
	current, _ := h.current()
	target, isInstalled := current.(installed)
	if !isInstalled {
		return nil
	}
	client, err := target.load()
	if err != nil {
		return nil
	}
	cautions, _ := install.Cautions(ctx, client)
	for _, caution := range cautions {
		findings = append(findings, Judge("kubernetes", "", Warning, caution))
	}
	return findings
}

func (h Home) checkDisk(driver Driver) Finding {
	var disk syscall.Statfs_t
	dir := h.Dir
	for syscall.Statfs(dir, &disk) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	freeMiB := disk.Bavail * uint64(disk.Bsize) >> 20
	finding := Finding{
		Check: "disk", Verdict: Passed, Message: fmt.Sprintf("%.1f GiB free under %s", float64(freeMiB)/1024, dir),
	}
	switch {
	case freeMiB < 100:
		finding.Verdict = Failed
	case freeMiB < 1024, freeMiB < 5*1024 && driver != Embedded:
		finding.Verdict = Warning
	default:
		return finding
	}
	finding.Fix = "Free some space, or choose another disk with FISSION_HOME. A kind cluster takes about 5 GiB"
	return finding
}

func checkPort(options UpOptions) Finding {
	// Without a remembered port, "up" moves to a free one by itself.
	port, verdict := defaultPort, Warning
	if options.Port != nil {
		port, verdict = *options.Port, Failed
	}
	_, err := freePort(cmp.Or(options.Listen, "127.0.0.1"), port)
	return Judge("port", fmt.Sprintf("%d is free", port), verdict, err)
}

// checkCgroups passes on a Mac, where the engine's own virtual machine has them.
func checkCgroups(root fs.FS) Finding {
	if _, err := fs.Stat(root, "sys/fs/cgroup/memory"); err != nil {
		return Finding{Check: "cgroups", Verdict: Passed, Message: "nothing stands in the way of Kubernetes"}
	}
	return Finding{"cgroups", Warning, "this machine has cgroup v1, on which Kubernetes 1.35 and later do not start",
		"Boot with systemd.unified_cgroup_hierarchy=1, or run: fission up --driver kind --node-image kindest/node:v1.34.3"}
}

func checkLanguages(ctx context.Context) (findings []Finding) {
	for _, runtime := range runtimes.All() {
		ask := runtime.VersionCommand
		if ask == nil {
			continue
		}
		version, err := exec.CommandContext(ctx, ask[0], ask[1:]...).CombinedOutput()
		if err != nil && runtime.ServersOnly {
			continue
		}
		version, _, _ = bytes.Cut(version, []byte("\n"))
		if err != nil {
			err = fmt.Errorf("it cannot be run: %w\n"+
				"Install it to run its functions on an embedded cluster; on kind, pods bring their own", err)
		}
		findings = append(findings, Judge(ask[0], strings.TrimSpace(string(version)), Warning, err))
	}
	return findings
}

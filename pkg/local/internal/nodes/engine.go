// Package nodes creates, starts, stops and deletes the containers of a kind cluster.
package nodes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"
)

// Engine is the command of a container engine: "docker" or "podman".
type Engine string

// The engines that kind runs on.
const (
	Docker Engine = "docker"
	Podman Engine = "podman"
)

// FindEngine returns the first engine that answers, and the architecture of its containers. A
// known engine is the only one tried, as is the one in kind's own KIND_EXPERIMENTAL_PROVIDER.
func FindEngine(ctx context.Context, known Engine) (engine Engine, arch string, _ error) {
	candidates := []Engine{Docker, Podman}
	if chosen := cmp.Or(known, Engine(os.Getenv("KIND_EXPERIMENTAL_PROVIDER"))); chosen == Docker || chosen == Podman {
		candidates = []Engine{chosen}
	}
	var first error
	for _, engine := range candidates {
		if _, err := exec.LookPath(string(engine)); err != nil {
			continue
		}
		arch, err := engine.arch(ctx)
		if err == nil {
			return engine, arch, nil
		}
		first = cmp.Or(first, err)
	}
	if first == nil && len(candidates) == 1 {
		return "", "", fmt.Errorf("%s is not on PATH\nInstall it, and try again", candidates[0])
	}
	return "", "", cmp.Or(first, errors.New("neither Docker nor Podman is installed\n"+
		"Install one, or run functions without containers: fission up --driver embedded"))
}

func (e Engine) arch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	query := []string{"version", "--format", "{{.Server.Arch}}"}
	fix := "Start Docker Desktop, or run: sudo systemctl start docker"
	if e == Podman {
		query, fix = []string{"info", "--format", "{{.Host.Arch}}"}, "Start it with: podman machine start"
	}
	arch, err := e.run(ctx, query...)
	if err == nil {
		return arch, nil
	}
	if strings.Contains(err.Error(), "permission denied") && e == Docker {
		fix = "Join the group that may use it, and log in again: sudo usermod -aG docker $USER"
	}
	return "", fmt.Errorf("the container engine does not answer: %w\n%s", err, fix)
}

// HasCgroupV1 asks the engine, since that may run in a virtual machine or on another host.
func (e Engine) HasCgroupV1(ctx context.Context) bool {
	field := "{{.CgroupVersion}}"
	if e == Podman {
		field = "{{.Host.CgroupsVersion}}"
	}
	version, _ := e.run(ctx, "info", "--format", field)
	return strings.TrimPrefix(version, "v") == "1"
}

// run returns what a command of the engine printed, or fails with its complaint.
func (e Engine) run(ctx context.Context, args ...string) (string, error) {
	return e.runWithInput(ctx, nil, args...)
}

func (e Engine) runWithInput(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, string(e), args...)
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = input, &stdout, &stderr, time.Second
	if err := command.Run(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", fmt.Errorf("%s %s: %s", e, args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (e Engine) provider() *cluster.Provider {
	if e == Podman {
		return cluster.NewProvider(cluster.ProviderWithPodman())
	}
	return cluster.NewProvider(cluster.ProviderWithDocker())
}

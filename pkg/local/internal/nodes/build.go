package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Built is an image in the engine.
type Built struct {
	// ID is a digest, in hexadecimal.
	ID string
	// Ports are the TCP ports that it exposes, the lowest first.
	Ports []int
}

// Build builds an image under a name, with further arguments of the engine's build command.
func (e Engine) Build(ctx context.Context, name string, log io.Writer, args ...string) (built Built, _ error) {
	idFile, err := os.CreateTemp("", "fission-image")
	if err != nil {
		return built, err
	}
	defer os.Remove(idFile.Name())
	defer idFile.Close()
	// The ID is asked for, as another build may take the name meanwhile.
	args = append([]string{"build", "--tag", name, "--iidfile", idFile.Name()}, args...)
	command := exec.CommandContext(ctx, string(e), args...)
	// An attestation has the time in it, which would make a new image of the same files.
	command.Env = append(os.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1")
	command.Stdout, command.Stderr, command.WaitDelay = log, log, time.Second
	if err := command.Run(); err != nil {
		return built, fmt.Errorf("%s build failed, as shown above: %w", e, err)
	}
	id, err := os.ReadFile(idFile.Name())
	if err != nil {
		return built, err
	}
	built.ID = strings.TrimPrefix(strings.TrimSpace(string(id)), "sha256:")
	text, err := e.run(ctx, "image", "inspect", "--format", "{{json .Config}}", built.ID)
	if err != nil {
		return built, err
	}
	var config struct{ ExposedPorts map[string]any }
	err = json.Unmarshal([]byte(text), &config)
	for exposed := range config.ExposedPorts {
		if port, err := strconv.Atoi(strings.TrimSuffix(exposed, "/tcp")); err == nil {
			built.Ports = append(built.Ports, port)
		}
	}
	slices.Sort(built.Ports)
	return built, err
}

// Push sends an image to a registry, under a name.
func (e Engine) Push(ctx context.Context, image Built, name string) error {
	return e.whileNamed(ctx, image, name, func() error {
		_, err := e.run(ctx, "push", name)
		return err
	})
}

// Give loads an image into each node that lacks it, under a name.
func (c Cluster) Give(ctx context.Context, image Built, name string) error {
	return c.Engine.whileNamed(ctx, image, name, func() error {
		return c.Load(ctx, name, false, func(w io.Writer) error { return c.Engine.save(ctx, name, w) })
	})
}

// whileNamed takes the name away again, so that the engine does not keep every image that was ever deployed.
func (e Engine) whileNamed(ctx context.Context, image Built, name string, use func() error) error {
	if _, err := e.run(ctx, "tag", image.ID, name); err != nil {
		return err
	}
	defer func() { _, _ = e.run(ctx, "rmi", "--no-prune", name) }()
	return use()
}

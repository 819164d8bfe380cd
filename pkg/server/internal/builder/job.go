package builder

import (
	"context"
	"io"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

const (
	// logInterval bounds how often a running build writes its package.
	logInterval = 300 * time.Millisecond
	// storeOutagePause comes before the next try at a build whose result could not be written.
	storeOutagePause = 5 * time.Second
)

// job is one build, from the write of "running" to that of its result.
type job struct {
	driver.Build
	builder *Builder
	inputs  inputs
	cancel  context.CancelFunc
	log     buildLog
}

// isCurrent reports whether this job is still the build that the package asks for.
func (j *job) isCurrent(pkg *api.Package, environment *api.Environment) bool {
	return pkg.UID == j.Package.UID && pkg.Status.BuildStatus == api.BuildRunning && inputsOf(pkg, environment) == j.inputs
}

// run fails only if the store does. A job that is cancelled writes no result.
func (j *job) run(ctx context.Context) error {
	var id string
	var cause error
	done := make(chan struct{})
	go func() {
		defer close(done)
		if cause = j.takeVariables(ctx); cause == nil {
			id, cause = j.produce(ctx)
		}
	}()
	j.publishLog(ctx, done)
	if ctx.Err() != nil {
		return nil
	}
	var err error
	if cause != nil {
		err = j.report(ctx, api.BuildFailed, j.log.finish(failure(cause)), "")
	} else {
		err = j.report(ctx, api.BuildSucceeded, j.log.finish(""), id)
	}
	if err == nil || ctx.Err() != nil {
		return nil
	}
	slog.Warn("cannot record a build's result", "package", api.KeyOf(j.Package).Path(), "error", err)
	return err
}

// produce streams the driver's artifact into the archive service.
func (j *job) produce(ctx context.Context) (id string, err error) {
	ctx, cancel := j.builder.bounded(ctx)
	defer cancel()
	j.describeVariables()
	reader, writer := io.Pipe()
	built := make(chan error, 1)
	go func() {
		err := j.builder.config.Driver.Build(ctx, j.Build, &j.log, writer)
		writer.CloseWithError(err)
		built <- err
	}()
	info, storeErr := j.builder.config.Archives.Put(reader, "")
	reader.CloseWithError(storeErr)
	switch err := <-built; {
	case err == nil:
		// Without a checksum, nothing says that a URL will give the same source again.
		if storeErr == nil && j.Package.Spec.Source.SHA256() != "" {
			j.builder.history.add(j.inputs, info.ID)
		}
		return info.ID, storeErr
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	default:
		j.adviseOnVariables()
		return "", err
	}
}

func (j *job) publishLog(ctx context.Context, done <-chan struct{}) {
	published := ""
	for ticks := time.Tick(logInterval); ; {
		select {
		case <-done:
			return
		case <-ticks:
		}
		// After a failed write, the next tick tries again.
		if text := j.log.soFar(); text != published && j.report(ctx, api.BuildRunning, text, "") == nil {
			published = text
		}
	}
}

// report writes the status, and with it the artifact if there is one, unless the package has changed.
func (j *job) report(ctx context.Context, status api.BuildStatus, log, artifactID string) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pkg, err := store.Read[*api.Package](ctx, j.builder.config.Store, j.Package.Namespace, j.Package.Name)
		if err != nil || !j.isCurrent(pkg, j.Environment) {
			return err
		}
		if artifactID != "" {
			pkg.Spec.Deployment = api.StoredArchive(artifactID)
		}
		return j.builder.write(ctx, pkg, status, log)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

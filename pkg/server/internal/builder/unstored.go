package builder

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// BuildUnstored gives a package that is not stored yet the result of the build that it asks for, if it asks for one.
// Progress hears of each new status and log. A build that fails is a result; only the end of ctx is an error.
func (b *Builder) BuildUnstored(ctx context.Context, build driver.Build, progress func(api.BuildStatus, string)) error {
	pkg, environment := build.Package, build.Environment
	now := inputsOf(pkg, environment)
	need := needOf(pkg, now)
	if need != needsArtifact && need != needsRebuild || environment == nil {
		return nil
	}
	progress(api.BuildRunning, "")
	j := &job{Build: build, builder: b, inputs: now}
	j.Fresh = need == needsRebuild
	j.useVariables(build.Variables)
	id, cause := j.obtain(ctx, progress)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	status := &pkg.Status
	if cause != nil {
		status.BuildStatus, status.BuildLog = api.BuildFailed, j.log.finish(failure(cause))
	} else {
		pkg.Spec.Deployment = api.StoredArchive(id)
		status.BuildStatus, status.BuildLog = api.BuildSucceeded, j.log.finish("")
	}
	status.BuildInputs, status.LastUpdateTimestamp = now.String(), metav1.Now()
	progress(status.BuildStatus, status.BuildLog)
	return nil
}

// obtain finds the artifact of an earlier build, or else waits for a slot and makes one.
func (j *job) obtain(ctx context.Context, progress func(api.BuildStatus, string)) (id string, err error) {
	b := j.builder
	if err := buildable(j.Package); err != nil {
		return "", err
	}
	if earlier, found := b.history.find(j.inputs); found && !j.Fresh {
		fmt.Fprint(&j.log, reusedNotice)
		return earlier, nil
	}
	slot := b.slots
	if len(slot) == cap(slot) && b.hasNothingToBuild(ctx, j.Build) {
		slot = b.quickSlot
	} else if len(slot) == cap(slot) {
		fmt.Fprint(&j.log, b.waitingNotice())
		progress(api.BuildRunning, j.log.soFar())
	}
	select {
	case slot <- struct{}{}:
		defer b.freeSlot(slot)
	case <-ctx.Done():
		return "", ctx.Err()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		id, err = j.produce(ctx)
	}()
	for ticks := time.Tick(logInterval); ; {
		select {
		case <-done:
			return id, err
		case <-ticks:
			progress(api.BuildRunning, j.log.soFar())
		}
	}
}

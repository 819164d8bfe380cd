package project

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

// defaultWritesAnnotation holds a function's Writes while that is only a default, which the next deploy may revise.
// A default of "keep" is not recorded: data that exists is given up only when the user says so.
const defaultWritesAnnotation = "fission.io/default-writes"

// refusedWriteSign is in the agent's advice on a function that has failed after a write was refused.
const refusedWriteSign = "--writes keep"

// WritesFlags say what becomes of a function's writes. Each is empty or nil if it was not given.
type WritesFlags struct {
	Writes      api.Writes
	Size, Class *string
}

// ApplyTo changes what the flags name.
func (f WritesFlags) ApplyTo(fn *api.Function) {
	spec := &fn.Spec
	if f.Writes != "" {
		spec.Writes = f.Writes
		delete(fn.Annotations, defaultWritesAnnotation)
		if !spec.KeepsData() {
			spec.Data = api.DataVolume{}
		}
	}
	if f.Size != nil {
		spec.Data.Size = *f.Size
	}
	if f.Class != nil {
		spec.Data.StorageClass = *f.Class
	}
}

func hasChosenWrites(fn *api.Function) bool {
	return fn.Spec.Writes != api.Writes(fn.Annotations[defaultWritesAnnotation]) && fn.Spec.Writes != ""
}

func setDefaultWrites(fn *api.Function, writes api.Writes) {
	fn.Spec.Writes = writes
	delete(fn.Annotations, defaultWritesAnnotation)
	if writes == api.RefuseWrites {
		metav1.SetMetaDataAnnotation(&fn.ObjectMeta, defaultWritesAnnotation, string(writes))
	}
}

// CopyWrites lets what promoted code needs go with it, unless the target has a choice of its own.
func CopyWrites(target, source *api.Function) {
	if !hasChosenWrites(target) {
		setDefaultWrites(target, source.Spec.Writes)
	}
}

// applyWrites prefers the flags, then an earlier choice, and then what the code needs.
func (a *App) applyWrites(ctx context.Context, fn *api.Function, found descriptor.Project) error {
	a.Writes.ApplyTo(fn)
	a.refusesByDefault.Store(false)
	if hasChosenWrites(fn) {
		return nil
	}
	if fn.Spec.Site != nil { // It may have no environment.
		setDefaultWrites(fn, "")
		return nil
	}
	// An image of the user's own has its own ways with files.
	environment, exists, err := lookUp[*api.Environment](ctx, a.deployer, a.Environment)
	if err != nil || exists && environment.Spec.Runtime.Builtin == "" {
		setDefaultWrites(fn, "")
		return err
	}
	isApp := startOf(fn).IsApp() || a.file == "" && isFile(filepath.Join(a.dir, "Procfile"))
	why, err := a.needForData(ctx, fn, found, isApp)
	switch {
	case why != "":
		setDefaultWrites(fn, api.KeepWrites)
		a.noteOnce("Chose --writes keep, as " + why + ": its files outlast each release, and it has one instance")
	case isApp:
		if fn.Spec.Writes == "" {
			a.noteOnce("Chose --writes refuse: its folder is read-only. To keep what it writes there, add --writes keep")
		}
		setDefaultWrites(fn, api.RefuseWrites)
		a.refusesByDefault.Store(true)
	default:
		setDefaultWrites(fn, "")
	}
	return err
}

// needForData says why a function must keep its writes, or is "".
func (a *App) needForData(
	ctx context.Context, fn *api.Function, found descriptor.Project, isApp bool,
) (why string, _ error) {
	// On AWS, too, a Lambda handler can only read the database in its folder.
	isLambda := fn.Spec.Kind == api.Lambda || fn.Spec.Kind == api.LambdaV1
	if isApp && !isLambda {
		if sign := a.findSQLite(found); sign != "" {
			return "it uses SQLite (" + sign + ")", nil
		}
	}
	if a.wrote.Load() {
		return "it writes in its folder as it starts", nil
	}
	if isNew := fn.Spec.Environment.Name == ""; !isNew || !a.deployer.To.Live() {
		return "", nil
	}
	client, err := a.deployer.Client(ctx)
	if err != nil {
		return "", err
	}
	kept, err := client.ListData(ctx, a.deployer.Namespace(), false)
	if slices.ContainsFunc(kept, func(data api.Data) bool { return data.Name == a.Name }) {
		return "an earlier function of this name has left data", nil
	}
	return "", err
}

func (a *App) noteOnce(note string) {
	if note != a.writesNote {
		a.writesNote = note
		a.deployer.IO.Notef("%s", note)
	}
}

// LearnFrom takes the error of publishing the app. It reports whether that shows the app to write in its folder, which
// only a default forbade. The next Load then keeps its writes.
func (a *App) LearnFrom(err error) bool {
	failures, _ := errors.AsType[plan.Failures](err)
	wrote := func(failure api.RolloutFailure) bool { return strings.Contains(failure.Message, refusedWriteSign) }
	return a.refusesByDefault.Load() && slices.ContainsFunc(failures, wrote) && !a.wrote.Swap(true)
}

package plan

import (
	"cmp"
	"time"

	"fission.local/fission/pkg/server/api"
)

// After returns a time for an api.Origin. It is later than those of some objects, even if this clock is behind.
func After(objects ...api.Object) int64 {
	at := time.Now().UnixMicro()
	for _, obj := range objects {
		at = max(at, api.OriginOf(obj).At+1)
	}
	return at
}

// MarkDeploy marks the revisions that steps will lead to as those of one deploy. If devRun is not zero, they are
// a save of that run of "fission dev".
func MarkDeploy(steps []*Step, devRun int64) {
	var marked, earlier []api.Object
	for _, step := range steps {
		kind := step.Key().Kind
		onlyMetadata := step.Live != nil && !step.changesMoreThanMetadata()
		rollsBack := kind == api.KindFunction || kind == api.KindPackage || kind == api.KindWorkflow
		if !rollsBack || step.Action == api.Delete || onlyMetadata {
			continue
		}
		marked = append(marked, step.Object)
		earlier = append(earlier, cmp.Or(step.Live, step.Object))
	}
	at := After(earlier...)
	for _, obj := range marked {
		api.Origin{At: at, Deploy: cmp.Or(devRun, at), Save: devRun != 0}.Mark(obj)
	}
	for _, step := range steps {
		step.keepPast(cmp.Or(devRun, at))
	}
}

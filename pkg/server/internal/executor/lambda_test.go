package executor_test

import (
	"sync"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

func TestCodeThatTurnsOutToBeALambdaHandlerScalesOut(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		spec.RequestsPerPod = 0
		r.setCode("lambda")
		r.deploy(spec)
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { r.call(0, 10*time.Second) })
		}
		time.Sleep(5 * time.Second)
		r.wantInstances(3, "with three calls in flight")
		calls.Wait()
	})
}

func TestAnInstanceThatDoesNotSayWhatItTakesIsNotAdopted(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		spec.RequestsPerPod = 0
		r.deploy(spec)
		old := r.call(0, 0)
		r.stop()
		old.Requests = 0
		r.start()
		time.Sleep(5 * time.Second)
		if r.call(0, 0) == old {
			t.Error("it still serves")
		}
	})
}

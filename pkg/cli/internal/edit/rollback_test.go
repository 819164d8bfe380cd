package edit

import (
	"testing"

	"fission.local/fission/pkg/server/api"
)

// Revision 2 was replaced as it began to crash, so only revision 3 is marked. Revision 1 serves again.
func TestARollbackAfterAFailureReturnsToWhatServes(t *testing.T) {
	h := &history{fn: &api.Function{}}
	h.fn.Status.Rollout.ServingRevision = 1
	for i, command := range []string{"good", "crashing", "crashing too"} {
		h.revisions = append(h.revisions, &api.FunctionRevision{
			Spec: api.FunctionRevisionSpec{Revision: i + 1, Function: api.FunctionSpec{Command: command}},
		})
	}
	h.revisions[2].Annotations = map[string]string{api.FailedAnnotation: api.ReasonCrashLoop}
	if target, err := h.choose(0); err != nil || target.Spec.Revision != 1 {
		t.Errorf("got %+v, %v; want revision 1", target, err)
	}
}

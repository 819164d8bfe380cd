package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// statedCheckAnnotation marks a function whose specs state its check, so that taking it out of them removes it.
const statedCheckAnnotation = "fission.io/stated-check"

// keepCheck leaves a function the check that a command has given it, if its specs have never stated one.
func (p *Plan) keepCheck(stated, live *api.Function) {
	switch {
	case p.Directory.Deployment.UID == specdir.AppUID: // It is stated as it was read.
	case stated.Spec.Check != "":
		metav1.SetMetaDataAnnotation(&stated.ObjectMeta, statedCheckAnnotation, "true")
	case !metav1.HasAnnotation(live.ObjectMeta, statedCheckAnnotation):
		stated.Spec.Check = live.Spec.Check
	}
}

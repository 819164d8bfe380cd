package project

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// certificateWait is longer than an order takes, and shorter than a user would wait for a host that does not answer.
const certificateWait = 45 * time.Second

// AwaitCertificate returns once a stored route answers over HTTPS, if it is meant to, or has warned why it does not.
func (r Router) AwaitCertificate(ctx context.Context, s *session.Session, route *api.HTTPTrigger) {
	client, err := s.Client(ctx)
	if err != nil || !r.secures(&route.Spec) {
		return
	}
	waiting, cancel := context.WithTimeout(ctx, certificateWait)
	defer cancel()
	state := metav1.Condition{Message: "the server has not said how its certificate stands"}
	var told bool
	retry.Until(waiting, 500*time.Millisecond, func() bool {
		stored, err := api.Of[*api.HTTPTrigger](client).Get(waiting, route.Namespace, route.Name)
		if err != nil {
			return waiting.Err() == nil
		}
		latest := view.Condition(stored, api.ConditionCertificate)
		if latest.Status == metav1.ConditionUnknown {
			return false
		}
		state = latest
		if state.Reason == api.ReasonOrdering && !told {
			s.IO.Notef("Waiting for the certificate of %s", route.Spec.Host)
			told = true
		}
		return state.Reason != api.ReasonOrdering
	})
	if state.Status != metav1.ConditionTrue && ctx.Err() == nil {
		s.IO.Warnf("route %q: %s", route.Name, state.Message)
	}
}

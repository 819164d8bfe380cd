package edit

import (
	"context"
	"slices"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// WarnOfWorkers names the workers of some functions that have ended since their release, which does not reject that.
func WarnOfWorkers(ctx context.Context, s *session.Session, functions []*api.Function) {
	client, err := s.Client(ctx)
	for _, fn := range functions {
		if err != nil || len(fn.Spec.Workers) == 0 {
			continue
		}
		live, _ := client.Live(ctx, fn.Namespace) // The release has succeeded whether or not this does.
		var named []string
		for _, pod := range live.Pods {
			hasEnded := pod.Function == fn.Name && pod.Role == api.RoleWorker && pod.Restarts > 0
			if hasEnded && !slices.Contains(named, pod.Process) {
				named = append(named, pod.Process)
				s.IO.Warnf("worker %q has ended, and is being restarted; see why with: fission logs %s -n %s",
					pod.Process, fn.Name, fn.Namespace)
			}
		}
	}
}

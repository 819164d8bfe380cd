package doctor

import (
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

func checkConfinement(level api.Confinement) []local.Finding {
	if level == "" {
		return nil
	}
	finding := local.Judge("confinement", "confinement is "+view.Confinement(level), local.Warning, nil)
	switch {
	case !level.Confined():
		finding.Verdict = local.Warning
		finding.Fix = "Only admins may deploy here. For a team, use Linux 5.19 or later with Landlock, or Kubernetes"
	case level != "full":
		finding.Verdict = local.Warning
		finding.Fix = "For a team, run the server as a user of its own, which has no Docker and no login session"
	}
	return []local.Finding{finding}
}

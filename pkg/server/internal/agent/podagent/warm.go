package podagent

import (
	"net/http"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/internal/workload"
)

// warm lists the pod's templates, each with its memory.
func (p *pod) warm() []workload.Warm {
	b, isBuiltin := p.runtime.(*builtin)
	if !isBuiltin {
		return nil
	}
	all := b.host.Warm()
	for n, warm := range all {
		for _, bytes := range procgroup.GroupMemory(warm.PIDs) {
			all[n].Bytes += bytes
		}
	}
	return all
}

func (p *pod) hasTemplates() bool {
	b, isBuiltin := p.runtime.(*builtin)
	return isBuiltin && b.host.HasTemplates()
}

func (p *pod) serveDropWarm(_ http.ResponseWriter, r *http.Request) {
	if b, isBuiltin := p.runtime.(*builtin); isBuiltin {
		b.host.DropWarm(r.PathValue("id"))
		p.measure()
		p.changed.Raise()
	}
}

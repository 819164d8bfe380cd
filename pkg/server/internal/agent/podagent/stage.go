package podagent

import (
	"net/http"

	"fission.local/fission/pkg/server/internal/web"
)

func (p *pod) serveStage(w http.ResponseWriter, r *http.Request) error {
	var request LoadRequest
	if err := web.Decode(w, r, maxLoadBytes, &request); err != nil {
		return err
	}
	runtime, isBuiltin := p.runtime.(*builtin)
	if request.unseal(p.loadKey) != nil || request.Load == nil || !isBuiltin || !p.settings.Data {
		return web.Errorf(http.StatusConflict, "the request is not for this agent")
	}
	defer p.archives.register(&request)(false)
	if err := runtime.agent.Stage(r.Context(), request.Load); err != nil {
		return web.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	return nil
}

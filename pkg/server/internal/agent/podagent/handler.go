package podagent

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/internal/web"
)

// maxLoadBytes leaves room for dozens of Secrets of the largest size.
const maxLoadBytes = 64 << 20

// handler serves the protocol. Its streams end with life, after a last value.
func (p *pod) handler(life context.Context) http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET "+StatePath, func(w http.ResponseWriter, r *http.Request) { p.streamState(life, w, r) })
	private.HandleFunc("GET "+OutputPath, func(w http.ResponseWriter, r *http.Request) { p.streamOutput(life, w, r) })
	private.Handle("POST "+InstancesPath, web.Handler(p.serveLoad))
	private.Handle("POST "+StagePath, web.Handler(p.serveStage))
	private.Handle("DELETE "+InstancesPath+"/{id}", web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		p.stop(r.PathValue("id"))
		return web.JSON(w, http.StatusOK, p.snapshot())
	}))
	private.HandleFunc("DELETE "+WarmPath+"/{id}", p.serveDropWarm)
	private.HandleFunc("POST "+LeavePath, func(http.ResponseWriter, *http.Request) { p.leave() })

	mux := http.NewServeMux()
	mux.Handle("/", requireCredential(p.settings.PublicKey, p.location.uid, private))
	mux.HandleFunc("GET "+DrainedPath, p.serveDrained)
	mux.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if len(p.snapshot().Instances) == 0 {
			http.Error(w, "the pod holds no function", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (p *pod) serveLoad(w http.ResponseWriter, r *http.Request) error {
	var request LoadRequest
	if err := web.Decode(w, r, maxLoadBytes, &request); err != nil {
		return err
	}
	if err := request.unseal(p.loadKey); err != nil {
		return web.Errorf(http.StatusConflict, "the load is for an earlier agent of this pod: %v", err)
	}
	if request.ID == "" || request.Load == nil || request.Load.Function == nil {
		return web.Errorf(http.StatusBadRequest, "a load needs an ID and a function")
	}
	err := p.load(r.Context(), &request)
	switch {
	case err == nil:
		return web.JSON(w, http.StatusOK, p.snapshot())
	case apierrors.IsConflict(err):
		return err
	}
	return web.Errorf(http.StatusUnprocessableEntity, "%v", err)
}

func (p *pod) serveDrained(_ http.ResponseWriter, r *http.Request) {
	// The kubelet also runs this hook to restart one container, and then the pod never leaves.
	notice, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	if p.await(notice, func() bool { return p.state.Leaving }) {
		select {
		case <-p.drained:
		case <-r.Context().Done():
		}
	}
}

func (p *pod) streamState(life context.Context, w http.ResponseWriter, r *http.Request) {
	stream := web.NewStream(w)
	heartbeat := time.NewTicker(Heartbeat)
	defer heartbeat.Stop()
	for {
		next, last := p.changed.Next(), life.Err() != nil
		if !stream.Send(p.snapshot()) || !stream.Flush() || last {
			return
		}
		select {
		case <-next:
		case <-life.Done():
		case <-heartbeat.C:
			p.measure()
		case <-r.Context().Done():
			return
		}
	}
}

func (p *pod) streamOutput(life context.Context, w http.ResponseWriter, r *http.Request) {
	stream := web.NewStream(w)
	for sent := int64(0); ; {
		next, last := p.output.added.Next(), life.Err() != nil
		lines, total := p.output.after(sent)
		if len(lines) > 0 && (!stream.Send(lines) || !stream.Flush()) || last {
			return
		}
		sent = total
		select {
		case <-next:
		case <-life.Done():
		case <-r.Context().Done():
			return
		}
	}
}

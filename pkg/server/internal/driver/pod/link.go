package pod

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/web"
)

// Announcements serves podagent.AnnouncePath. It needs no credential, since all that a caller
// can do is to hasten a dial of the address that Kubernetes gives for a pod.
func (d *Driver) Announcements() http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		var uid types.UID
		if err := web.Decode(w, r, 1<<10, &uid); err != nil {
			return err
		}
		d.locked(func() {
			if m := d.members[uid]; m != nil {
				m.dialNow()
			}
		})
		return nil
	})
}

func (m *member) dialNow() {
	select {
	case m.redial <- struct{}{}:
	default:
	}
}

// stayLinked keeps a stream from a pod's agent open for as long as the pod exists.
func (d *Driver) stayLinked(m *member) {
	const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	for pause := firstPause; ; {
		var agent web.Peer
		d.locked(func() {
			if ip := m.object.Status.PodIP; ip != "" && !m.hasEnded() {
				m.agent = web.Peer{URL: "http://" + net.JoinHostPort(ip, strconv.Itoa(podagent.Port)), Token: d.signer.Credential(m.object.UID)}
				agent = m.agent
			}
		})
		var again <-chan time.Time
		if agent.URL != "" {
			answered, err := d.followState(m, agent)
			d.locked(func() { d.unlink(m, err) })
			if pause = min(pause*3/2, longestPause); answered {
				pause = firstPause
			}
			again = time.After(pause)
		}
		select {
		case <-m.redial:
		case <-again:
		case <-m.ctx.Done():
			return
		}
	}
}

func (d *Driver) followState(m *member, agent web.Peer) (answered bool, _ error) {
	link, cut := context.WithCancel(m.ctx)
	defer cut()
	watchdog := time.AfterFunc(unreachableAfter, cut)
	defer watchdog.Stop()
	body, err := agent.Open(link, http.MethodGet, podagent.StatePath, nil)
	if err != nil {
		return false, err
	}
	defer body.Close()
	for stream := json.NewDecoder(body); ; answered = true {
		var state podagent.State
		if err := stream.Decode(&state); err != nil {
			return answered, err
		}
		watchdog.Reset(unreachableAfter)
		d.locked(func() {
			if answered {
				d.accept(m, state)
				return
			}
			m.link, m.dialled, m.silentSince = link, true, time.Time{}
			m.state.Serial = 0 // An agent that was restarted counts anew.
			d.accept(m, state)
			d.review(m)
			if !m.hasSidecar() {
				go func() {
					d.followOutput(m.ctx, agent)
					// Only a new link brings the output back. An agent that is ending may have a last state to tell.
					time.AfterFunc(time.Second, cut)
				}()
			}
		})
	}
}

// unlink leaves the pod's instances in service. They are given up only once
// the agent or Kubernetes says that they have ended.
func (d *Driver) unlink(m *member, err error) {
	m.link, m.dialled, m.silence = nil, true, err
	if m.status(m.agentContainer()).State.Running == nil {
		m.silentSince = time.Time{}
	} else if m.silentSince.IsZero() {
		m.silentSince = time.Now()
	}
	d.review(m)
}

// tell makes a call to an agent in the background, if it is linked. Its effect comes back in the
// agent's state, and the caller tells it again if the state shows none. It needs the lock.
func (d *Driver) tell(m *member, method, path string) {
	if link, agent := m.link, m.agent; link != nil {
		go func() { _ = agent.Call(link, method, path, nil, nil) }()
	}
}

func isDialFailure(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

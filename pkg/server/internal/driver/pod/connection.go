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

	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/web"
)

// unreachableAfter is how long a running agent may go without answering before it counts as unreachable.
const unreachableAfter = 20 * time.Second

// connection is the state of the connection to one agent.
type connection struct {
	peer web.Peer
	// stream is set while the agent's stream of states is open, and ends with it.
	stream context.Context
	// redial cuts short the pause between two dials.
	redial chan struct{}
	// dialled is set once a dial has succeeded or failed.
	dialled bool
	// failingSince is when a running agent first failed to answer, and err is its latest failure.
	failingSince time.Time
	err          error
}

func (c *connection) isUnreachable(now time.Time) bool {
	return !c.failingSince.IsZero() && now.Sub(c.failingSince) > unreachableAfter
}

func (c *connection) dialNow() {
	select {
	case c.redial <- struct{}{}:
	default:
	}
}

// send calls the agent in the background, if it is connected. The caller sends again
// if the agent's next state shows no effect.
func (c *connection) send(method, path string) {
	if stream, peer := c.stream, c.peer; stream != nil {
		go func() { _ = peer.Call(stream, method, path, nil, nil) }()
	}
}

// Announcements serves podagent.AnnouncePath. It needs no credential, since all that a caller
// can do is to speed up a dial of the address that Kubernetes gives for a pod.
func (d *Driver) Announcements() http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		var uid types.UID
		if err := web.Decode(w, r, 1<<10, &uid); err != nil {
			return err
		}
		d.locked(func() {
			if pod := d.pods[uid]; pod != nil {
				pod.agent.dialNow()
			}
		})
		return nil
	})
}

// connector dials agents, and passes their states to the tracker.
type connector struct {
	*tracker
	signer podagent.Signer
	logs   logReader
}

func (c connector) keepConnected(pod *trackedPod) {
	const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	for pause := firstPause; ; {
		var peer web.Peer
		c.locked(func() {
			if ip := pod.Status.PodIP; ip != "" && !pod.hasEnded() {
				peer.URL, peer.Token = "http://"+net.JoinHostPort(ip, strconv.Itoa(podagent.Port)), c.signer.Credential(pod.UID)
				pod.agent.peer = peer
			}
		})
		var again <-chan time.Time
		if peer.URL != "" {
			answered, err := c.readStates(pod, peer)
			c.locked(func() { c.disconnected(pod, err) })
			pause = min(pause*3/2, longestPause)
			if answered {
				pause = firstPause
			}
			again = time.After(pause)
		}
		select {
		case <-pod.agent.redial:
		case <-again:
		case <-pod.ctx.Done():
			return
		}
	}
}

func (c connector) readStates(pod *trackedPod, peer web.Peer) (answered bool, err error) {
	stream, end := context.WithCancelCause(pod.ctx)
	defer func() { end(err) }()
	disconnect := func() { end(nil) }
	watchdog := time.AfterFunc(unreachableAfter, disconnect)
	defer watchdog.Stop()
	body, err := peer.Open(stream, http.MethodGet, podagent.StatePath, nil)
	if err != nil {
		return false, err
	}
	defer body.Close()
	for states := json.NewDecoder(body); ; answered = true {
		var state podagent.State
		if err := states.Decode(&state); err != nil {
			return answered, err
		}
		watchdog.Reset(unreachableAfter)
		c.locked(func() {
			if !answered {
				c.connected(stream, pod, disconnect)
			}
			if c.instances.update(pod, state) || !answered {
				c.review(pod)
			}
		})
	}
}

func (c connector) connected(stream context.Context, pod *trackedPod, disconnect func()) {
	pod.agent.stream, pod.agent.dialled, pod.agent.failingSince = stream, true, time.Time{}
	pod.state.Serial = 0 // An agent that was restarted counts anew.
	if peer := pod.agent.peer; !pod.hasSidecar() {
		go func() {
			c.logs.followAgent(pod.ctx, peer)
			// Only a new connection brings the output back. An agent that is ending may still send a last state.
			time.AfterFunc(time.Second, disconnect)
		}()
	}
}

// disconnected leaves the pod's instances in service, until the agent or Kubernetes says that they have ended.
func (c connector) disconnected(pod *trackedPod, err error) {
	pod.agent.stream, pod.agent.dialled, pod.agent.err = nil, true, err
	if !pod.agentIsRunning() {
		pod.agent.failingSince = time.Time{}
	} else if pod.agent.failingSince.IsZero() {
		pod.agent.failingSince = time.Now()
	}
	c.review(pod)
}

func isDialFailure(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

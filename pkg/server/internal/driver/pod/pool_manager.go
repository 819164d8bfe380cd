package pod

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	// minPoolGrace is far more than most functions' timeouts, because a pod's grace period is fixed
	// before its function is known. The agent ends the pod when the function's own is over.
	minPoolGrace = time.Hour
	// maxBadPods bounds the pods that one call may find dead, in case it is what kills them.
	maxBadPods = 8
)

// poolManager keeps the environments' pools, and loads functions into their pods.
type poolManager struct {
	*tracker
	templates templates
	loader    loader
	pools     map[api.Key]*pool
}

func (m *poolManager) keep(environment *api.Environment, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	owner := api.KeyOf(environment)
	if m.pools[owner] == nil {
		m.pools[owner] = newPool(0)
	}
	m.pools[owner].environment, m.pools[owner].size = environment, size
	m.setTemplate(owner, max(minPoolGrace, time.Duration(environment.Spec.TerminationGracePeriod)*time.Second))
}

// setTemplate needs the lock. It never shortens a pool's grace period.
func (m *poolManager) setTemplate(owner api.Key, grace time.Duration) {
	p := m.pools[owner]
	p.grace = max(p.grace, grace)
	p.template, p.refusal = m.templates.pool(p.environment, p.grace), nil
	m.reviewOwner(owner)
}

func (m *poolManager) drop(owner api.Key) {
	m.locked(func() {
		delete(m.pools, owner)
		m.reviewOwner(owner)
	})
}

// podChanged retires a specialized pod that holds nothing, once that is certain.
func (m *poolManager) podChanged(pod *trackedPod, _ time.Time) {
	if pod.isKnown() && pod.isSpecialized() && pod.isEmpty() && !m.mayWait(pod) {
		pod.retired = true
	}
}

func (m *poolManager) specialize(ctx context.Context, load *driver.Load) (err error) {
	for range maxBadPods {
		var a attempt
		if a, err = m.claim(ctx, load); err != nil {
			return err
		}
		err = m.loader.run(ctx, a, func(err error) {
			if err == nil && a.stays {
				a.pod.app = load
			} else if errors.Is(err, errBadPod) {
				a.pod.app = nil
			}
			// After these it is unknown what the pod holds. Any other failure leaves a built-in runtime clean.
			if errors.Is(err, errBadPod) && a.pod.isEmpty() || err != nil && ctx.Err() != nil && !a.pod.isShared() {
				a.pod.retired = true
			} else if errors.Is(err, errBadPod) {
				a.pod.state.Ready = false // Until its agent says otherwise.
			}
		})
		if !errors.Is(err, errBadPod) {
			break
		}
	}
	return err
}

// claim waits for a pod that can load a function. The pool grows meanwhile.
func (m *poolManager) claim(ctx context.Context, load *driver.Load) (a attempt, err error) {
	owner, key := api.KeyOf(load.Environment), rand.String(12)
	if load.Environment.Spec.AllowedFunctionsPerContainer == api.InfiniteFunctions {
		key = load.Key.Namespace
	}
	var waitingAt *pool
	stopWaiting := func() {
		if waitingAt != nil {
			waitingAt.removeWaiting(key, load)
			waitingAt = nil
			m.changed.Raise() // It is the next call's turn.
			m.queue.AddAfter(owner, refillPause)
		}
	}
	m.await(ctx, func() bool {
		var pod *trackedPod
		if pod, err = m.findPod(owner, load); pod != nil {
			a = newAttempt(pod, load)
			stopWaiting()
		} else if p := m.pools[owner]; p != nil && p != waitingAt {
			stopWaiting()
			waitingAt = p
			p.addWaiting(key, load)
			m.queue.Add(owner)
		}
		return pod != nil || err != nil
	})
	if a.pod != nil {
		return a, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	stopWaiting()
	if err != nil {
		return a, err
	}
	var delay string
	if pod := find(m.podsOf[owner], (*trackedPod).isGeneric); pod != nil {
		delay = fmt.Sprintf(" (%s is %s)", pod.Name, pod.waitingFor())
	}
	return a, fmt.Errorf("no pod of the environment %q was ready%s: %w", owner.Name, delay, context.Cause(ctx))
}

// findPod needs the lock. It returns neither a pod nor an error if one is worth waiting for.
func (m *poolManager) findPod(owner api.Key, load *driver.Load) (*trackedPod, error) {
	p := m.pools[owner]
	if p == nil || p.environment == nil {
		return nil, fmt.Errorf("the environment %q has no pool", owner.Name)
	}
	if load.Grace() > p.grace {
		m.setTemplate(owner, load.Grace())
	}
	best, replace := p.choose(m.podsOf[owner], load)
	if best != nil && p.owesEarlier(best, load) {
		return nil, nil
	} else if best != nil {
		return best, nil
	}
	if replace != nil {
		replace.retired = true
		m.review(replace)
	}
	if trouble := p.stuck(m.podsOf[owner], time.Now()); trouble != nil {
		return nil, fmt.Errorf("no pod of the environment %q can start: %w", owner.Name, trouble)
	}
	return nil, nil
}

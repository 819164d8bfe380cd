package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/store"
)

const (
	// maxUnfit bounds the pods that one call may find dead, in case it is what kills them.
	maxUnfit = 8
	// maxSharers bounds the instances of a pod that takes many functions.
	maxSharers = 100
)

// Specialize claims a pod in memory and has its agent load the function. Kubernetes hears of it afterwards.
func (d *Driver) Specialize(ctx context.Context, load *driver.Load) (err error) {
	for range maxUnfit {
		var a attempt
		if a, err = d.claim(ctx, load); err != nil {
			return err
		}
		err = d.run(ctx, a, func(err error) {
			// After these it is unknown what the pod holds. Any other failure leaves a built-in runtime clean.
			if m := a.member; errors.Is(err, errUnfit) && m.isEmpty() || err != nil && ctx.Err() != nil && !m.isShared() {
				m.retired = true
			} else if errors.Is(err, errUnfit) {
				m.state.Ready = false // Until its agent says otherwise.
			}
		})
		if !errors.Is(err, errUnfit) {
			break
		}
	}
	return err
}

func (d *Driver) claim(ctx context.Context, load *driver.Load) (a attempt, err error) {
	owner := poolOwner(driver.Key{Namespace: load.Environment.Namespace, Name: load.Environment.Name})
	var waitingAt *pool
	// Calls that could share a pod have the same need.
	need := rand.String(12)
	if load.Environment.Spec.AllowedFunctionsPerContainer == api.InfiniteFunctions {
		need = load.Key.Namespace
	}
	stopWaiting := func() {
		if waitingAt != nil {
			waitingAt.wait(need, -1)
			waitingAt = nil
			d.queue.AddAfter(owner, refillPause)
		}
	}
	d.await(ctx, func() bool {
		p := d.pools[owner]
		if p == nil || p.environment == nil {
			err = fmt.Errorf("the environment %q has no pool", owner.Name)
			return true
		}
		if load.Grace() > p.grace {
			p.grace = load.Grace()
			d.shape(owner, p)
		}
		if m := d.choose(owner, p, load); m != nil {
			a = m.begin(load)
			stopWaiting()
			return true
		}
		if waitingAt != p {
			stopWaiting()
			waitingAt = p
			p.wait(need, 1)
			d.queue.Add(owner)
		}
		if trouble := d.poolTrouble(owner, p); trouble != nil {
			err = fmt.Errorf("no pod of the environment %q can start: %w", owner.Name, trouble)
		}
		return err != nil
	})
	if a.member == nil {
		d.locked(func() {
			if stopWaiting(); err == nil {
				err = fmt.Errorf("no pod of the environment %q was ready%s: %w", owner.Name, d.poolDelay(owner), context.Cause(ctx))
			}
		})
	}
	return a, err
}

// choose returns a pod that can load a function now, or nil.
func (d *Driver) choose(owner store.Key, p *pool, load *driver.Load) (best *member) {
	var barred *member
	for _, m := range d.owned[owner] {
		switch {
		case !m.canLoad() || !p.fits(m) || m.failsProbes():
		case m.tenant != "" && m.tenant != load.Key.Namespace:
			if m.isGeneric() {
				barred = m
			}
		case m.isShared() && !m.isEmpty() && m.hasRoomFor(load):
			return m
		case m.isGeneric() && (best == nil || rank(m) > rank(best)):
			best = m
		}
	}
	if best == nil && barred != nil {
		// Code of another namespace has run there, if only to fail. A clean pod takes its place.
		barred.retired = true
		d.review(barred)
	}
	return best
}

// rank prefers a pod that the namespace has touched already, and then one that would otherwise be thrown away.
func rank(m *member) int {
	switch {
	case m.tenant != "":
		return 2
	case !m.inDeployment():
		return 1
	}
	return 0
}

func (m *member) hasRoomFor(load *driver.Load) bool {
	if !m.hasSidecar() {
		return len(m.instances)+len(m.loading) < maxSharers
	}
	// An image tells its functions apart by UID alone, so it can hold each only once, and never other code for it.
	if version, sent := m.state.Imprints[string(load.Function.UID)]; sent && version != load.Version {
		return false
	}
	return len(m.state.Imprints)+len(m.loading) < maxSharers &&
		!slices.ContainsFunc(m.loading, func(other *driver.Load) bool { return other.Function.UID == load.Function.UID }) &&
		!slices.ContainsFunc(m.state.Instances, func(held podagent.Instance) bool { return held.Version == load.Version })
}

// poolTrouble says why waiting is of no use: each of the pool's pods is stuck, and no other can be made.
func (d *Driver) poolTrouble(owner store.Key, p *pool) error {
	trouble := p.refusal
	for _, m := range d.owned[owner] {
		if m.isGeneric() && p.fits(m) {
			if trouble = m.trouble(); trouble == nil || trouble.Remaining(time.Now()) > 0 {
				return nil
			}
		}
	}
	if trouble == nil || trouble.Remaining(time.Now()) > 0 {
		return nil
	}
	return trouble
}

func (d *Driver) poolDelay(owner store.Key) string {
	for _, m := range d.owned[owner] {
		if m.isGeneric() {
			return fmt.Sprintf(" (%s is %s)", m.object.Name, m.waitingFor())
		}
	}
	return ""
}

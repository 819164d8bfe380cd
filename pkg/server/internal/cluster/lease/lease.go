// Package lease picks the one replica of a component that acts, by a Kubernetes Lease. The others pass their
// connections on to it, so every lock inside that process holds for all of them.
//
// client-go's leaderelection is not used, since it links the clientset.
package lease

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// duration is how long a standby must see the Lease unchanged before it takes it. The holder
	// gives up a margin earlier. Each counts on its own clock, so the clocks need not agree.
	duration = 10 * time.Second
	margin   = 2 * time.Second

	renewInterval = time.Second
	pollInterval  = 500 * time.Millisecond
	callTimeout   = 3 * time.Second

	addressAnnotation = "fission.io/address"
)

// Leases is the part of the Kubernetes API that an election needs.
type Leases interface {
	Get(ctx context.Context, namespace, name string) (*coordinationv1.Lease, error)
	Create(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error)
	Update(ctx context.Context, lease *coordinationv1.Lease, subresource ...string) (*coordinationv1.Lease, error)
}

// Election is one replica's part in the choice.
type Election struct {
	Leases          Leases
	Namespace, Name string
	// Pod names this replica, and Address is where it listens while it leads.
	Pod, Address string
	// Lost is called when the Lease could not be renewed in time. It must stop the work at once, as by exiting.
	Lost func()

	leader atomic.Value // Its address.
	// holder and version are the Lease's when it was last read, and changed is when that version was new.
	holder, version string
	changed         time.Time
	// written is the result of the last attempt, if that succeeded.
	written *coordinationv1.Lease
}

// Leader is the address of the replica that last held the Lease, or "".
func (e *Election) Leader() string {
	address, _ := e.leader.Load().(string)
	return address
}

// Held asks the API server whether the Lease names this replica. One that was frozen cannot tell that by itself.
func (e *Election) Held(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease, err := e.Leases.Get(ctx, e.Namespace, e.Name)
	if err != nil {
		return false, err
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "") == e.Pod, nil
}

// Run waits for the Lease and calls lead. It keeps the Lease until that returns, and then frees it for the next.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	sent := time.Now()
	for ; !e.try(e.Pod); sent = time.Now() {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil
		}
	}
	slog.Info("this replica leads")
	deadline := time.AfterFunc(duration-margin-time.Since(sent), e.Lost)
	done := make(chan error, 1)
	go func() { done <- lead(ctx) }()
	for {
		select {
		case err := <-done:
			deadline.Stop()
			e.try("")
			return err
		case <-time.After(renewInterval):
		}
		sent = time.Now()
		if e.try(e.Pod) {
			deadline.Reset(duration - margin - time.Since(sent))
		} else if e.holder != e.Pod && e.Leader() != e.Address {
			deadline.Reset(0) // This process was frozen, and its clock with it.
		}
	}
}

// try writes a holder into the Lease if that is free, expired or this pod's, and reports whether it has.
func (e *Election) try(holder string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	// A renewal needs no read, which halves what a slow API server must do in time.
	lease, err := e.written, error(nil)
	e.written = nil
	if lease == nil {
		lease, err = e.Leases.Get(ctx, e.Namespace, e.Name)
	}
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}}
		if e.holder != "" { // It was deleted under a holder, who may still be at work.
			lease.Spec.HolderIdentity = &e.holder
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, addressAnnotation, e.Leader())
		}
		lease, err = e.Leases.Create(ctx, lease)
	}
	if err == nil && !e.mayTake(lease) {
		return false
	}
	if err == nil {
		address := e.Address
		if holder == "" {
			address = ""
		}
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, addressAnnotation, address)
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = &holder, new(metav1.NowMicro())
		lease.Spec.LeaseDurationSeconds = new(int32(duration / time.Second))
		if lease, err = e.Leases.Update(ctx, lease); err == nil {
			e.written, e.holder = lease, holder
			e.leader.Store(address)
		}
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		slog.Warn("cannot use the Lease", "error", err)
	}
	return err == nil
}

func (e *Election) mayTake(lease *coordinationv1.Lease) bool {
	if lease.ResourceVersion != e.version {
		e.version, e.changed = lease.ResourceVersion, time.Now()
	}
	if e.holder = ptr.Deref(lease.Spec.HolderIdentity, ""); e.holder == "" || e.holder == e.Pod {
		return true
	}
	e.leader.Store(lease.Annotations[addressAnnotation])
	return time.Since(e.changed) > duration
}

// Follow keeps Leader current until ctx ends, for a replica that is stopping and takes no more part.
func (e *Election) Follow(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		if lease, err := e.Leases.Get(ctx, e.Namespace, e.Name); err == nil {
			e.mayTake(lease)
		}
	}
}

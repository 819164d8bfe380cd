package lostnodes

import (
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodesOwnClockDoesNotMatter(t *testing.T) {
	for _, skew := range []time.Duration{0, -5 * time.Second, -time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			r := &Renewals{nodes: map[string]renewal{}}
			lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-node-lease", Name: "node"}}
			after := func(wait time.Duration, want int, when string) {
				time.Sleep(wait)
				if got := r.overdue(); len(got) != want {
					t.Errorf("with a clock that is off by %s, %q are overdue %s", skew, got, when)
				}
			}
			for range 3 {
				lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now().Add(skew)}
				r.observe(lease)
				after(10*time.Second, 0, "just before a renewal")
			}
			r.observe(lease) // An informer repeats what it knows after it has lost its watch.
			after(2*time.Second, 1, "after a missed renewal")
			after(leftToKubernetes, 0, "once Kubernetes has taken over")
			lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now().Add(skew)}
			r.observe(lease)
			r.forget(lease)
			after(overdueAfter, 0, "after the node was removed")
		})
	}
}

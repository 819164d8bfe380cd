package lease

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// apiServer holds one Lease, and which replica is at work.
type apiServer struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	working *replica
}

// replica reaches the API server slowly, and not at all while it is cut off.
type replica struct {
	*apiServer
	cutOff atomic.Bool
	stop   context.CancelFunc
}

var leases = coordinationv1.Resource("leases")

func (r *replica) call(do func() error) (*coordinationv1.Lease, error) {
	time.Sleep(100 * time.Millisecond)
	defer time.Sleep(100 * time.Millisecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutOff.Load() {
		return nil, apierrors.NewConflict(leases, "", errors.New("no route"))
	}
	err := do()
	return r.lease.DeepCopy(), err
}

func (r *replica) Get(context.Context, string, string) (*coordinationv1.Lease, error) {
	return r.call(func() error {
		if r.lease == nil {
			return apierrors.NewNotFound(leases, "")
		}
		return nil
	})
}

func (r *replica) Create(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	return r.Update(ctx, lease)
}

func (r *replica) Update(_ context.Context, lease *coordinationv1.Lease, _ ...string) (*coordinationv1.Lease, error) {
	return r.call(func() error {
		if r.lease == nil && lease.ResourceVersion != "" ||
			r.lease != nil && r.lease.ResourceVersion != lease.ResourceVersion {
			return apierrors.NewConflict(leases, "", errors.New("it has changed"))
		}
		r.version++
		r.lease = lease.DeepCopy()
		r.lease.ResourceVersion = strconv.Itoa(r.version)
		return nil
	})
}

func (s *apiServer) start(t *testing.T, group *sync.WaitGroup, name string) {
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{apiServer: s, stop: stop}
	rest := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.working == r {
			s.working = nil
		}
	}
	election := &Election{Leases: r, Pod: name, Address: name, Lost: func() { r.cutOff.Store(true); rest(); stop() }}
	group.Go(func() {
		_ = election.Run(ctx, func(ctx context.Context) error {
			s.mu.Lock()
			if s.working != nil {
				t.Errorf("%s began while another was at work", name)
			}
			s.working = r
			s.mu.Unlock()
			<-ctx.Done()
			time.Sleep(2 * duration) // It takes long to drain.
			rest()
			return nil
		})
	})
}

func (s *apiServer) leader() *replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.working
}

func TestOneReplicaActsAtATimeAndAnotherTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group sync.WaitGroup
		t.Cleanup(group.Wait)
		server, random := &apiServer{}, rand.New(rand.NewPCG(1, 1))
		server.start(t, &group, "first")
		server.start(t, &group, "second")
		for round := range 200 {
			time.Sleep(2*time.Second + time.Duration(random.IntN(3000))*time.Millisecond)
			old := server.leader()
			switch random.IntN(4) {
			case 0:
				old.stop()
				time.Sleep(2*duration + 3*time.Second) // The next need not wait for the Lease to expire.
			case 1:
				old.cutOff.Store(true)
				time.Sleep(duration + 2*time.Second)
			case 2:
				old.cutOff.Store(true)
				time.Sleep(duration / 3)
				old.cutOff.Store(false)
				old = nil
			case 3:
				server.mu.Lock()
				server.lease, old = nil, nil
				server.mu.Unlock()
			}
			if now := server.leader(); now == nil || now == old {
				t.Fatalf("in round %d nobody took over", round)
			}
			if old != nil {
				server.start(t, &group, fmt.Sprint("replica", round))
			}
		}
	})
}

func TestAFrozenReplicaIsToldThatAnotherHoldsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &replica{apiServer: &apiServer{}}
		frozen, next := &Election{Leases: server, Pod: "frozen"}, &Election{Leases: server, Pod: "next"}
		want := func(election *Election, want bool) {
			t.Helper()
			if held, err := election.Held(t.Context()); err != nil || held != want {
				t.Errorf("whether %s holds the Lease: %t (%v)", election.Pod, held, err)
			}
		}
		frozen.try(frozen.Pod)
		want(frozen, true)
		want(next, false)
		for !next.try(next.Pod) {
			time.Sleep(pollInterval)
		}
		want(frozen, false)
		want(next, true)
		server.cutOff.Store(true)
		if _, err := next.Held(t.Context()); err == nil {
			t.Error("a replica that is cut off got an answer")
		}
	})
}

func TestAConnectionWaitsForALeader(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	leader := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "led") }))
	defer leader.Close()
	var asked atomic.Int32
	go Forward(t.Context(), listener, func() string {
		if asked.Add(1) < 4 {
			return ""
		}
		return leader.Listener.Addr().String()
	})
	response, err := http.Get("http://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "led" {
		t.Errorf("the answer is %q", body)
	}
}

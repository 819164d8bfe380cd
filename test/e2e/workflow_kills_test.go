package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

func TestWorkflowsSurviveKills(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.createNodeEnvironment(t)
	server := func() {
		must(t, syscall.Kill(c.status(t).PID, syscall.SIGKILL))
		eventually(t, func() error { return c.up() })
	}
	instances := func() { killInstances(t, c, "step") }
	kills := longOr([]func(){server, server, instances, server, server, server, instances, server, server, server},
		[]func(){server, instances, server})
	newOrders(t, c, longOr(1000, 90)/len(kills)).survive(t, kills...)
}

func TestKindWorkflowsSurviveKills(t *testing.T) {
	c := kind.exclusive(t)
	c.createNodeEnvironment(t)
	killOf := func(component string) func() {
		return func() { c.awaitReady(t, component, kill(t, c.componentPods(t, component)[0])) }
	}
	controller := killOf(kube.Controller)
	kills := longOr([]func(){controller, killOf(kube.Router), controller, killOf(kube.Executor), controller},
		[]func(){controller})
	newOrders(t, c, longOr(1000, 30)/len(kills)).survive(t, kills...)
}

// orders runs testdata/orders in rounds. Each round has a revision of its own, which is its number from 1.
type orders struct {
	c        *cluster
	perRound int
	rounds   int
	random   *rand.Rand
	router   atomic.Pointer[string]
	// answered has the run that the route gave for each order. The others are messages.
	answered sync.Map
	// sent counts the round's requests that have been answered.
	sent     atomic.Int64
	senders  sync.WaitGroup
	approved map[string]bool
}

// newOrders needs the environment "node".
func newOrders(t *testing.T, c *cluster, perRound int) *orders {
	c.run(t, "fn", "create", "step", "--env", "node", "--code", "testdata/orders/step.js", "--env-var", "REVISION=1",
		"--requestsperpod", "100")
	c.run(t, "workflow", "create", "-f", "testdata/orders/order.yaml")
	c.run(t, "route", "create", "--workflow", "order", "--url", "/"+c.namespace+"/orders")
	c.run(t, "mqt", "create", "--workflow", "order", "--topic", "orders", "--metadata", "ackWait=2s")
	o := &orders{c: c, perRound: perRound, random: rand.New(rand.NewPCG(1, uint64(perRound))), approved: map[string]bool{}}
	o.router.Store(new(c.routerURL))
	t.Cleanup(o.senders.Wait)
	return o
}

func (o *orders) survive(t *testing.T, kills ...func()) {
	for _, kill := range kills {
		o.beginRound(t)
		kill()
		o.router.Store(new(o.c.routerURL))
		o.endRound(t)
	}
	o.finish(t)
}

// beginRound returns at a seeded moment, while runs are being started and others are at each of their steps.
func (o *orders) beginRound(t *testing.T) {
	o.approve(t) // Those of the round before, which so go on after a kill and a deploy.
	first, client := o.rounds*o.perRound, o.c.client(t)
	o.rounds++
	o.sent.Store(0)
	requests := make(chan int, o.perRound)
	for order := first; order < first+o.perRound; order++ {
		if order%7 >= 2 {
			requests <- order
			continue
		}
		topic := api.TopicRef{Namespace: o.c.namespace, Name: "orders"}
		must(t, client.Publish(t.Context(), topic, nil, strings.NewReader(orderInput(order))))
	}
	close(requests)
	moment := int64(len(requests)/2 + o.random.IntN(len(requests)/3))
	pace := 4 * 2 * time.Second / time.Duration(len(requests))
	for range 4 {
		o.senders.Go(func() {
			for order := range requests {
				if err := retry(func() error { return o.place(order) }); err != nil {
					t.Errorf("order %d: %v", order, err)
				}
				o.sent.Add(1)
				time.Sleep(pace)
			}
		})
	}
	for o.sent.Load() < moment {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(time.Duration(o.random.IntN(30)) * time.Millisecond)
}

func orderInput(order int) string { return fmt.Sprintf(`{"order":%d}`, order) }

// place is repeated until it is answered, as a caller does who cannot know whether the run was stored.
func (o *orders) place(order int) error {
	url := *o.router.Load() + "/" + o.c.namespace + "/orders"
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(orderInput(order)))
	request.Header.Set("Idempotency-Key", fmt.Sprint(order))
	response, err := (&http.Client{Timeout: 40 * time.Second, Transport: impatientClient.Transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	var started struct{ ID string }
	if err != nil || response.StatusCode != http.StatusAccepted || json.Unmarshal(body, &started) != nil {
		return errors.Join(err, fmt.Errorf("%s: %s", response.Status, body))
	}
	o.answered.Store(order, started.ID)
	return nil
}

// endRound deploys, once all the round's runs have been started. Half of them still wait for their approval.
func (o *orders) endRound(t *testing.T) {
	o.senders.Wait()
	o.awaitRuns(t, func(*api.WorkflowRun) bool { return true })
	o.c.run(t, "fn", "update", "step", "--env-var", fmt.Sprint("REVISION=", o.rounds+1))
}

// awaitRuns waits until each order has a run for which done holds.
func (o *orders) awaitRuns(t *testing.T, done func(*api.WorkflowRun) bool) (runs []*api.WorkflowRun) {
	eventually(t, func() error {
		listed, err := o.c.try("workflow", "runs", "list", "--workflow", "order", "-o", "json")
		runs = nil
		if err = errors.Join(err, json.Unmarshal([]byte(listed), &runs)); err != nil {
			return err
		}
		for _, run := range runs {
			if !done(run) {
				return fmt.Errorf("the run %s has the status %+v", run.Name, run.Status)
			}
		}
		if len(runs) < o.rounds*o.perRound {
			return fmt.Errorf("%d orders have %d runs", o.rounds*o.perRound, len(runs))
		}
		return nil
	})
	return runs
}

// approve sends the event to the odd orders. A step sends it to the others.
func (o *orders) approve(t *testing.T) {
	ctx, client := t.Context(), o.c.client(t)
	for _, listed := range o.awaitRuns(t, func(*api.WorkflowRun) bool { return true }) {
		if o.approved[listed.Name] {
			continue
		}
		o.approved[listed.Name] = true
		run, err := client.GetRun(ctx, o.c.namespace, listed.Name)
		must(t, err)
		if order := orderOf(t, run); order%2 == 1 {
			must(t, client.SendEvent(ctx, run.Namespace, run.Name, "approved", fmt.Append(nil, order)))
		}
	}
}

func orderOf(t *testing.T, run *api.WorkflowRun) int {
	var input struct{ Order int }
	must(t, json.Unmarshal(run.Spec.Input, &input))
	return input.Order
}

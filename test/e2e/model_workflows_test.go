package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
)

// modelTrips is the workflow "trip", its function "clerk", and its runs.
type modelTrips struct {
	clerk modelClerk
	runs  []*modelTrip
}

type modelClerk struct {
	version int
	broken  bool
}

// modelTrip is a run. One that has not finished waits for its event.
type modelTrip struct {
	number int
	// name is known only once a route has answered.
	name string
	// routed is set if a route started it, and closedBy is the model's at that time, which decides who the caller is.
	routed   bool
	closedBy string
	phase    api.RunPhase
	// first and last are the clerks of its two steps.
	first, last modelClerk
}

var workflowActions = []*modelAction{
	{
		name:    "clerk",
		choices: [][]string{{"broken", "good"}},
		weight:  1,
		then:    func(m *model, args []string) { m.releaseClerk(args[0]) },
	},
	{
		name:    "start",
		choices: [][]string{{"command", "route"}},
		weight:  1,
		then: func(m *model, args []string) {
			if m.trips.clerk.version == 0 {
				m.releaseClerk("good")
			}
			trip := &modelTrip{
				number: m.next(), routed: args[0] == "route", closedBy: m.closedBy, phase: api.RunRunning,
				first: m.trips.clerk, last: m.trips.clerk,
			}
			m.trips.runs = append(m.trips.runs, trip)
			m.startTrip(trip, trip.number)
		},
	},
	{
		name:    "start-again",
		choices: [][]string{{"same", "other"}},
		when: func(m *model, _ []string) bool {
			return len(m.trips.runs) > 0 && (!m.trips.runs[0].routed || m.trips.runs[0].closedBy == m.closedBy)
		},
		then: func(m *model, args []string) {
			trip := m.trips.runs[0]
			m.startTrip(trip, map[string]int{"same": trip.number, "other": -1}[args[0]])
		},
	},
	{
		name:   "send",
		weight: 1,
		when:   hasTrip(api.RunRunning),
		then: func(m *model, _ []string) {
			trip := m.trips.oldest(api.RunRunning)
			m.actOn(trip, fmt.Sprint("send --event go --data ", trip.number))
			trip.end()
		},
	},
	{
		name: "cancel",
		when: func(m *model, _ []string) bool { return m.trips.oldest(api.RunRunning) != nil },
		then: func(m *model, _ []string) {
			trip := m.trips.oldest(api.RunRunning)
			m.actOn(trip, "cancel")
			trip.phase = api.RunCancelled
		},
	},
	{
		name:   "retry",
		weight: 2,
		when:   hasTrip(api.RunFailed),
		then: func(m *model, _ []string) {
			trip := m.trips.oldest(api.RunFailed)
			m.actOn(trip, "retry")
			trip.last = m.trips.clerk
			trip.end()
		},
	},
}

func hasTrip(phase api.RunPhase) func(*model, []string) bool {
	return func(m *model, _ []string) bool { return m.trips.oldest(phase) != nil && !m.work.paused }
}

func (t *modelTrips) oldest(phase api.RunPhase) *modelTrip {
	if at := slices.IndexFunc(t.runs, func(trip *modelTrip) bool { return trip.phase == phase }); at >= 0 {
		return t.runs[at]
	}
	return nil
}

func (t *modelTrip) end() {
	t.phase = api.RunSucceeded
	if t.last.broken {
		t.phase = api.RunFailed
	}
}

func (m *model) releaseClerk(quality string) {
	isNew := m.trips.clerk.version == 0
	m.trips.clerk = modelClerk{m.next(), quality == "broken"}
	flags := fmt.Sprintf("--env-var VERSION=%d --env-var QUALITY=%s", m.trips.clerk.version, quality)
	if !isNew {
		m.succeeds("fission fn update clerk %s", flags)
		return
	}
	m.succeeds("fission fn create clerk --code ../clerk.js %s", flags)
	m.succeeds("fission workflow create -f ../trip.yaml")
	m.succeeds("fission route create trips --workflow trip --url /%s-trips", m.name)
}

// startTrip must be refused if the input is another than the trip's own number.
func (m *model) startTrip(trip *modelTrip, input int) {
	id, body := fmt.Sprint("trip", trip.number), fmt.Sprintf(`{"trip":%d}`, input)
	if !trip.routed {
		trip.name = id
		run := m.succeeds
		if input != trip.number {
			run = m.fails
		}
		run("%s=%[1]s; fission workflow run trip --id %[1]s --input '%s'", id, body)
		return
	}
	request := m.loggedIn(modelRequest{
		method: http.MethodPost, path: "/" + m.name + "-trips", body: body, headers: []string{"Idempotency-Key: " + id},
	})
	if input != trip.number {
		m.add(request.String(), func(r *modelRun) error {
			_, err := r.call(request, http.StatusUnprocessableEntity)
			return err
		})
		return
	}
	m.add(fmt.Sprintf("%s=$(%s | jq -r .id)", id, request), func(r *modelRun) (err error) {
		trip.name, err = r.call(request, http.StatusAccepted)
		return err
	})
}

func (m *model) actOn(trip *modelTrip, command string) {
	line := "fission workflow runs " + command + " --name "
	m.add(fmt.Sprint(line, "$trip", trip.number), func(r *modelRun) error { return r.shell(line + trip.name) })
}

// checkRuns wants just the model's runs, each where the model has it.
func (r *modelRun) checkRuns() error {
	if len(r.trips.runs) == 0 {
		return nil
	}
	client := r.cluster.client(r.t)
	listed, err := client.ListRuns(r.t.Context(), api.RunFilter{Namespace: r.namespace}, 0)
	if err != nil || len(listed) != len(r.trips.runs) {
		return errors.Join(fmt.Errorf("fission workflow runs list\nhas %d runs, not %d", len(listed), len(r.trips.runs)), err)
	}
	deadline := time.Now().Add(r.patience)
	for _, trip := range r.trips.runs {
		for {
			run, err := client.GetRun(r.t.Context(), r.namespace, trip.name)
			if err != nil {
				return err
			}
			if err = trip.compare(&run.Status); err == nil {
				break
			} else if run.Status.Phase.Finished() || time.Now().After(deadline) {
				return fmt.Errorf("fission workflow runs describe $trip%d\n%w", trip.number, err)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nil
}

func (t *modelTrip) compare(status *api.WorkflowRunStatus) error {
	var output map[string]int
	_ = json.Unmarshal(status.Output, &output) // A wrong one fails below.
	want := map[string]int{"trip": t.number, "first": t.first.version, "event": t.number, "last": t.last.version}
	switch {
	case status.Phase != t.phase:
		return fmt.Errorf("has the phase %s, not %s: %s%s", status.Phase, t.phase, status.Cause, status.Message)
	case t.phase == api.RunRunning && !slices.Equal(status.ActiveStates, []string{"wait"}):
		return fmt.Errorf("is at %v, and must wait for its event", status.ActiveStates)
	case t.phase == api.RunFailed && status.ErrorType != fmt.Sprint("Broken", t.last.version):
		return fmt.Errorf("has failed with %s, not in version %d", status.ErrorType, t.last.version)
	case t.phase == api.RunSucceeded && !reflect.DeepEqual(output, want):
		return fmt.Errorf("has the output %s, not %v", status.Output, want)
	}
	return nil
}

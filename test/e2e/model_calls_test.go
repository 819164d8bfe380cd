package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

const heldByDelay = "its delay of an hour"

var callActions = []*modelAction{
	{
		name:    "call",
		choices: [][]string{{"now", "1s", "1h"}},
		weight:  2,
		when:    hasRoom,
		then: func(m *model, args []string) {
			m.needJobRoute()
			job := m.newJob("call")
			job.keyed = true
			if m.work.pinned != 0 {
				job.revision, job.pinned = m.work.pinned, true
			}
			request := m.callRequest(job.id, job.id)
			if args[0] != "now" {
				request.headers = append(request.headers, "X-Fission-Delay: "+args[0])
			}
			if args[0] == "1h" {
				job.heldBy = heldByDelay
			}
			m.add(fmt.Sprintf("%s=$(%s | jq -r .id)", job.id, request), func(r *modelRun) (err error) {
				job.callID, err = r.call(request, http.StatusAccepted)
				return err
			})
		},
	},
	{
		name:    "repeat",
		choices: [][]string{{"same", "other"}},
		when:    func(m *model, _ []string) bool { return m.work.lastKeyed() != nil },
		then: func(m *model, args []string) {
			job := m.work.lastKeyed()
			request, want := m.callRequest(job.id, job.id), http.StatusAccepted
			if args[0] == "other" {
				request, want = m.callRequest(job.id, "other"), http.StatusUnprocessableEntity
			}
			m.add(request.String(), func(r *modelRun) error {
				id, err := r.call(request, want)
				if err == nil && want == http.StatusAccepted && id != job.callID {
					return fmt.Errorf("%s\nmust get the call %s, and got %s", request, job.callID, id)
				}
				return err
			})
		},
	},
	{
		name:    "pin",
		choices: [][]string{{"revision", "latest"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			if args[0] == "latest" {
				return m.work.pinned != 0
			}
			return m.work.status == "200" && m.work.pinned != m.work.revision
		},
		then: func(m *model, args []string) {
			m.needJobRoute()
			target := "worker"
			m.work.pinned = 0
			if args[0] == "revision" {
				m.work.pinned = m.work.revision
				target = fmt.Sprint("worker@", m.work.pinned)
			}
			m.succeeds("fission route update jobs --function %s", target)
		},
	},
}

func (m *model) needJobRoute() {
	m.needWorker()
	if !m.work.routed {
		m.succeeds("fission route create jobs --function worker --url /%s-jobs --method POST --invocation-mode async", m.name)
		m.work.routed = true
	}
}

func (w *modelWork) lastKeyed() *modelJob {
	for _, job := range slices.Backward(w.jobs) {
		if job.keyed {
			return job
		}
	}
	return nil
}

// forgetKeys is for when a repeat would be another caller's, or its call may be gone.
func (w *modelWork) forgetKeys() {
	for _, job := range w.jobs {
		job.keyed = false
	}
}

func (m *model) callRequest(key, id string) modelRequest {
	return m.loggedIn(modelRequest{
		method: http.MethodPost, path: "/" + m.name + "-jobs", body: `{"id":"` + id + `"}`,
		headers: []string{"Content-Type: application/json", "Idempotency-Key: " + key},
	})
}

func (r *modelRun) call(request modelRequest, want int) (id string, _ error) {
	answer, err := r.send(request)
	if err != nil {
		return "", err
	}
	if answer.status != want {
		return "", fmt.Errorf("%s\nmust get %d, and got %d: %s", request, want, answer.status, answer.body)
	}
	var call struct{ ID string }
	if want == http.StatusAccepted {
		err = json.Unmarshal(answer.body, &call)
	}
	return call.ID, err
}

// callStates has the state of each call that the cluster knows.
func (r *modelRun) callStates() (map[string]string, error) {
	listed, err := r.cluster.try("call", "list", "-o", "json")
	if err != nil {
		return nil, err
	}
	var calls []struct{ ID, State string }
	err = json.Unmarshal([]byte(listed), &calls)
	states := map[string]string{}
	for _, call := range calls {
		states[call.ID] = call.State
	}
	return states, err
}

// checkCallsAreKept wants each call to be done or still held, and none to have failed in a mere outage.
func (r *modelRun) checkCallsAreKept() error {
	open := slices.DeleteFunc(r.work.unsettled(), func(job *modelJob) bool { return job.callID == "" })
	if len(open) == 0 {
		return nil
	}
	states, err := r.callStates()
	if err != nil {
		return err
	}
	lines, err := r.readLedger()
	for _, job := range open {
		switch state := states[job.callID]; {
		case err != nil:
			return err
		case state == "" && !lines.done(job.id):
			return fmt.Errorf("fission call list\nlacks %s, which has not succeeded", job.id)
		case state == "failed" && !r.work.needsReplay:
			return fmt.Errorf("fission call list\nshows that %s was given up", job.id)
		}
	}
	return nil
}

// Package runintake is the controller's way in for the runs that no user starts. Routers hand in those of routes,
// timers and queue triggers, and functions start runs and send events in their own namespace.
package runintake

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/workflow"
	"fission.local/fission/pkg/server/internal/web"
)

// Path is where routers hand in a Start, and beneath which they get a run as NAMESPACE/NAME.
const Path = "/internal/runs"

// Start asks for a run.
type Start struct {
	Namespace, Workflow, StartedBy, Caller string
	// Key makes a repeat harmless. It counts only beside the fields above, so two callers may choose the same.
	Key   string
	Input []byte
	Cause trigger.Cause
}

// name is "" for a start without a key, whose run the engine names.
func (s Start) name() string {
	if s.Key == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Workflow, s.StartedBy, s.Caller, s.Key))
	return fmt.Sprintf("%.30s-%x", s.Workflow, sum[:12])
}

// Status is what whoever started a run learns of it. It has no cause, since that may be a stack trace.
type Status struct {
	ID        string          `json:"id"`
	Phase     api.RunPhase    `json:"phase"`
	Output    json.RawMessage `json:"output,omitempty"`
	ErrorType string          `json:"errorType,omitempty"`
}

// StatusOf picks the Status from a run.
func StatusOf(run *api.WorkflowRun) Status {
	return Status{run.Name, run.Status.Phase, run.Status.Output, run.Status.ErrorType}
}

// Variables tells a namespace's functions where they start runs and send events.
func Variables(controller web.Peer, namespace string) []api.EnvVar {
	return []api.EnvVar{
		{Name: "FISSION_WORKFLOWS_URL", Value: controller.URL + "/workflows/" + namespace},
		{Name: "FISSION_WORKFLOWS_TOKEN", Value: apiserver.WorkflowToken(controller.Token, namespace)},
	}
}

// Routes has the handlers for routers and for functions.
func Routes(engine *workflow.Engine) apiserver.Routes {
	in := intake{engine}
	return apiserver.Routes{
		"POST " + Path:                                          web.Handler(in.startForRouter),
		"GET " + Path + "/{namespace}/{run}":                    web.Handler(in.getForRouter),
		"POST /workflows/{namespace}/{workflow}":                web.Handler(in.startForFunction),
		"POST /workflows/{namespace}/runs/{run}/events/{event}": web.Handler(in.sendForFunction),
	}
}

type intake struct{ engine *workflow.Engine }

func (in intake) startForRouter(w http.ResponseWriter, r *http.Request) error {
	var s Start
	if err := web.Decode(w, r, 8*api.MaxRunInput, &s); err != nil {
		return err
	}
	run, err := in.start(s, "")
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, run)
}

func (in intake) getForRouter(w http.ResponseWriter, r *http.Request) error {
	run, err := in.engine.Get(r.PathValue("namespace"), r.PathValue("run"))
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, run)
}

func (in intake) startForFunction(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	// With an id that is lost, a repeat would start a second run.
	if query := r.URL.Query(); r.URL.RawQuery != "" && query.Get("id") == "" {
		return web.Errorf(http.StatusBadRequest, "the only parameter is id, which cannot be empty; the input is the body")
	}
	run, err := in.start(Start{
		Namespace: apiserver.AccessOf(r.Context()).Namespace, Workflow: r.PathValue("workflow"), StartedBy: "a function",
		Key: r.Header.Get("Idempotency-Key"), Input: body, Cause: trigger.CauseOf(r.Header),
	}, r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	// The id may be that of another's run, whose output is not for this function.
	return web.JSON(w, http.StatusAccepted, Status{ID: run.Name, Phase: run.Status.Phase})
}

func (in intake) sendForFunction(w http.ResponseWriter, r *http.Request) error {
	data, err := readBody(r)
	if err == nil {
		err = checkText(data)
	}
	if err == nil {
		err = in.engine.Send(apiserver.AccessOf(r.Context()).Namespace, r.PathValue("run"), r.PathValue("event"),
			r.Header.Get("Idempotency-Key"), data)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// start takes the run's name from the key, unless an id is given.
func (in intake) start(s Start, id string) (*api.WorkflowRun, error) {
	if err := checkText(s.Input); err != nil {
		return nil, err
	}
	run := api.NewRun(s.Namespace, s.Workflow, cmp.Or(id, s.name()), s.Input)
	run.Spec.StartedBy, run.Spec.Caller = s.StartedBy, s.Caller
	run, _, err := in.engine.Start(run, s.Cause)
	if err != nil && id == "" && web.StatusOf(err).Code == http.StatusConflict { // Its text would name the first run.
		return nil, web.Errorf(http.StatusUnprocessableEntity,
			"this Idempotency-Key was used for another request; give each request a key of its own")
	}
	return run, err
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, api.MaxRunInput+1))
	if len(body) > api.MaxRunInput {
		return nil, web.Errorf(http.StatusRequestEntityTooLarge, "%s", TooLarge())
	}
	return body, err
}

// TooLarge is the refusal of a body above the limit.
func TooLarge() string {
	return fmt.Sprintf("the body may have %d bytes at most, as it goes to a workflow", api.MaxRunInput)
}

// checkText refuses the bytes that a run's document would have to replace.
func checkText(body []byte) error {
	if !utf8.Valid(body) {
		return web.Errorf(http.StatusBadRequest, "the body must be JSON, as it goes to a workflow, and it is not UTF-8")
	}
	return nil
}

package controller_test

import (
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

func (r *rig) protected(name string) bool {
	fn, err := api.Of[*api.Function](r.Client).Get(r.Context(), "default", name)
	if err != nil {
		r.Fatal(err)
	}
	return fn.Protected()
}

func routeWith(name string, access api.Access) *api.HTTPTrigger {
	r := route(named(name), "/"+name, api.Target{Function: "fn"})
	r.Spec.Access = access
	return r
}

func TestOnlyAWriteThatSaysSoEndsAFunctionsProtection(t *testing.T) {
	r, keys, limited := newRig(t), api.Access{APIKeys: "callers"}, api.Access{RateLimit: "1/s"}
	opened := function("fn", "code")
	opened.Annotations = map[string]string{api.ProtectedAnnotation: "false"}
	remove := func(name string) error {
		return r.Objects(api.KindHTTPTrigger).Delete(t.Context(), "default", name)
	}
	moved := routeWith("other", api.Access{})
	moved.Spec.FunctionReference.Name = "another"
	for i, step := range []struct {
		write              func() error
		refused, protected bool
	}{
		{write: func() error { return r.create(function("fn", "code"), moved) }},
		{write: func() error { return r.create(routeWith("in", keys)) }, protected: true},
		{write: func() error { return r.update(opened) }, refused: true, protected: true},
		{write: func() error { return r.create(routeWith("side", limited)) }, refused: true, protected: true},
		{write: func() error { return r.update(routeWith("other", api.Access{})) }, refused: true, protected: true},
		{write: func() error { return remove("in") }, protected: true},
		{write: func() error { return r.update(function("fn", "code")) }, protected: true},
		{write: func() error { return r.create(routeWith("in", api.Access{})) }, refused: true, protected: true},
		{write: func() error { return r.create(routeWith("health", api.Access{Public: true})) }, protected: true},
		{write: func() error { return r.update(opened) }},
		{write: func() error { return r.update(routeWith("health", keys)) }, protected: true},
		{write: func() error { return r.update(routeWith("health", api.Access{})) }},
	} {
		if err := step.write(); (err != nil) != step.refused || r.protected("fn") != step.protected {
			t.Fatalf("step %d: protected is %v, after %v", i, r.protected("fn"), err)
		}
	}
}

func TestARouteThatKubectlWritesProtectsItsFunctionToo(t *testing.T) {
	r := newRig(t)
	for _, obj := range []api.Object{routeWith("in", api.Access{APIKeys: "callers"}), function("fn", "code")} {
		if _, err := r.store.Create(t.Context(), obj); err != nil {
			t.Fatal(err)
		}
	}
	triggertest.Eventually(t, "the function to be protected", func() bool { return r.protected("fn") })
}

func TestAWorkflowStaysProtectedWithoutItsRoute(t *testing.T) {
	r, keys := newRig(t), api.Access{APIKeys: "callers"}
	workflow := func() *api.Workflow {
		states := map[string]api.WorkflowState{"done": {Type: api.StateSucceed}}
		return &api.Workflow{ObjectMeta: named("order"), Spec: api.WorkflowSpec{StartAt: "done", States: states}}
	}
	to := func(name string, access api.Access) *api.HTTPTrigger {
		route := routeWith(name, access)
		route.Spec.FunctionReference = api.FunctionReference{Workflow: "order"}
		return route
	}
	for i, step := range []struct {
		write   func() error
		refused bool
	}{
		{write: func() error { return r.create(workflow(), to("in", keys)) }},
		{write: func() error { return r.create(to("side", api.Access{})) }, refused: true},
		{write: func() error { return r.Objects(api.KindHTTPTrigger).Delete(t.Context(), "default", "in") }},
		{write: func() error { return r.update(workflow()) }},
		{write: func() error { return r.create(to("in", api.Access{})) }, refused: true},
		{write: func() error { return r.create(to("in", keys)) }},
		{write: func() error { return r.update(to("in", api.Access{Public: true})) }},
		{write: func() error { return r.create(to("side", api.Access{})) }},
	} {
		if err := step.write(); (err != nil) != step.refused {
			t.Fatalf("step %d: %v", i, err)
		}
	}
}

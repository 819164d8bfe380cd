package controller_test

import (
	"fmt"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func TestAFunctionGetsNoRevisionOfOneThatKubectlDeleted(t *testing.T) {
	var config controller.Config
	r := newRig(t, func(c *controller.Config) { config = *c })
	r.want(r.create(environment("env", api.Node), packageOf(named("p"), "one"), function("hello", "p")), "<nil>")
	r.want(r.update(packageOf(named("p"), "two")), "<nil>")
	r.want(r.names(api.KindFunctionRevision), "[hello.v1 hello.v2]")

	resume := config.Revisions.Pause()
	r.want(config.Store.Delete(t.Context(), api.KindFunction, "default", "hello"), "<nil>")
	namesake := function("hello", "p")
	api.Default(namesake)
	created, err := config.Store.Create(t.Context(), namesake)
	resume()
	if err != nil {
		t.Fatal(err)
	}
	r.want(config.Cache.Await(t.Context(), store.Wrote(created)), "<nil>")
	r.want(config.Revisions.Record(t.Context(), api.KeyOf(created)), "<nil>")
	r.want(r.names(api.KindFunctionRevision), "[hello.v1]")
	first := store.Get[*api.FunctionRevision](config.Cache, "default", "hello.v1")
	r.want(string(first.Spec.Package.Deployment.Literal), "two")
}

func TestRevisionsFromAnotherInstallationAreKept(t *testing.T) {
	r := newRig(t)
	old := &api.FunctionRevision{ObjectMeta: named("hello.v4"), Spec: api.FunctionRevisionSpec{
		FunctionName: "hello", Revision: 4, Function: function("hello", "p").Spec, Package: packageOf(named("p"), "old").Spec,
	}}
	old.Annotations = map[string]string{api.FunctionUIDAnnotation: "from-elsewhere"}
	r.want(r.create(environment("env", api.Node), packageOf(named("p"), "new"), old, function("hello", "p")), "<nil>")
	r.want(r.names(api.KindFunctionRevision), "[hello.v4 hello.v5]")
}

func TestUndoingADeletionKeepsTheRevisions(t *testing.T) {
	failing := &failingStore{}
	var config controller.Config
	r := newRig(t, func(c *controller.Config) {
		failing.Store, c.Store = c.Store, failing
		config = *c
	})
	failing.left.Store(100)
	r.want(r.create(environment("env", api.Node), packageOf(named("p"), "one"), function("hello", "p")), "<nil>")
	r.want(r.update(packageOf(named("p"), "two")), "<nil>")
	failing.left.Store(1)
	_, err := r.apply(writes(api.Delete, function("hello", "p"), packageOf(named("p"), "two")))
	r.want(err, "the store has failed")
	r.want(config.Revisions.Record(t.Context(), api.KeyOf(function("hello", "p"))), "<nil>")
	r.want(fmt.Sprint(r.names(api.KindFunction), r.names(api.KindFunctionRevision)), "[hello] [hello.v1 hello.v2]")
}

func TestTwoFunctionsCannotHaveOneToolName(t *testing.T) {
	r := newRig(t)
	tool := func(name, toolName string) *api.Function {
		fn := function(name, "p")
		fn.Spec.Tool = &api.Tool{Description: "Does things", ToolName: toolName}
		return fn
	}
	r.want(r.create(environment("env", api.Node), packageOf(named("p"), "code"), tool("a", ""), tool("b", "b")), "<nil>")
	r.want(r.create(tool("c", "default-a")), `function "a" in namespace "default" is the MCP tool "default-a" already`)
	r.want(r.update(tool("a", "b")), `is the MCP tool "b" already`)
	_, err := r.apply(writes(api.Delete, tool("b", "b")), writes(api.Create, tool("c", "b")))
	r.want(err, "<nil>")
}

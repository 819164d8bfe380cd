package runtimes

import (
	"io/fs"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

func TestEveryRuntimeIsCompleteAndKnownToTheAPI(t *testing.T) {
	for _, runtime := range All() {
		environment := &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "e"}}
		environment.Spec.Runtime.Builtin = runtime.Name
		api.Default(environment)
		if err := api.Validate(environment); err != nil {
			t.Error(err)
		}
		if image := "ghcr.io/fission/" + string(runtime.Name) + "-env"; api.BuiltinFor(image) != runtime.Name {
			t.Errorf("%s is not a well-known image", image)
		}
		templates, _ := fs.Glob(runtime.Scaffold.Files, "scaffold/*.tmpl")
		if runtime.Image == "" || runtime.Build == nil || runtime.NeedsBuild == nil || runtime.Requests == 0 ||
			len(templates) == 0 || (runtime.Interpreter == nil) == (runtime.Program == nil) ||
			!slices.Equal(Recognize(runtime.DefaultFile), []api.Builtin{runtime.Name}) {
			t.Errorf("the descriptor is incomplete: %+v", runtime)
		}
	}
}

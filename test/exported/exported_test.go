// Package exported checks what the manual promises to programs that use the API.
package exported

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/released"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// This compiles as long as the Go names in the manual of the release do.
var _ = func(ctx context.Context) {
	client, _ := local.Home{Dir: ""}.Connect(ctx)
	_, _ = api.Of[*api.Function](client).List(ctx, "default")
	_, _ = client.Apply(ctx, []api.Write{})
	_, _ = client.ApplyRollout(ctx, []api.Write{}, api.Rollout{})
	_ = client.AwaitRollout
}

func TestNoReleasedFieldOfAnObjectHasGone(t *testing.T) {
	var lines []string
	for _, kind := range api.Kinds() {
		lines = append(lines, fields(string(kind), reflect.TypeOf(kind.New()))...)
	}
	released.Check(t, "testdata/released.txt", lines)
}

// fields lists the JSON paths beneath a value with their types, as far down as the structs are ours.
func fields(path string, t reflect.Type) (lines []string) {
	switch {
	case strings.Count(path, ".branches[]") > 1: // The type of a workflow's states holds itself.
		return nil
	case t.Kind() == reflect.Pointer:
		return fields(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return fields(path+"[]", t.Elem())
	case t.Kind() == reflect.Map:
		return fields(path+"{}", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String()}
	case t.PkgPath() != reflect.TypeFor[api.Function]().PkgPath():
		return []string{path + " " + t.Name()}
	}
	for field := range t.Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && key == "":
			lines = append(lines, fields(path, field.Type)...)
		case key != "" && key != "-":
			lines = append(lines, fields(path+"."+key, field.Type)...)
		}
	}
	return lines
}

package logs_test

import (
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

func TestANamesakeGetsNoLineOfADeletedFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects, cache := storetest.New(t)
		s := logs.New(t.Context(), t.TempDir(), maxBytes, cache)
		create := func() string {
			name := metav1.ObjectMeta{Namespace: "default", Name: "fn"}
			fn, err := objects.Create(t.Context(), &api.Function{ObjectMeta: name})
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			return string(fn.GetUID())
		}
		lines, _ := numbered(1, 3)
		old := create()
		lines[0].FunctionUID = old
		s.Append(lines[:1])
		if err := objects.Delete(t.Context(), api.KindFunction, "default", "fn"); err != nil {
			t.Fatal(err)
		}
		lines[1].FunctionUID, lines[2].FunctionUID = create(), old
		s.Append(lines[1:])

		var got []string
		_ = s.Read(t.Context(), "default", "fn", api.LogOptions{Tail: -1}, func(read []api.LogLine) bool {
			for _, line := range read {
				got = append(got, line.Text+line.FunctionUID)
			}
			return true
		})
		if diff := cmp.Diff([]string{"2"}, got); diff != "" {
			t.Error(diff)
		}
	})
}

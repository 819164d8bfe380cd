package edit

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// taken is a Destination that knows only which names exist.
type taken struct {
	plan.Destination
	names map[string]bool
}

func (d taken) Get(_ context.Context, kind api.Kind, _, name string) (api.Object, error) {
	if d.names[name] {
		return kind.New(), nil
	}
	return nil, apierrors.NewNotFound(kind.Resource().GroupResource(), name)
}

func TestAnyFunctionGetsValidFreeNamesForItsPackages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		function := rapid.StringMatching(`[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`).Draw(t, "function")
		names := map[string]bool{}
		d := Deployer{&session.Session{Chosen: "default"}, taken{names: names}}
		for i := range 12 {
			meta, err := d.madeFor(context.Background(), api.KindPackage, function)
			p := &api.Package{ObjectMeta: meta, Spec: api.PackageSpec{Environment: api.Reference{Name: "node"}}}
			api.Default(p)
			if err != nil || api.Validate(p) != nil || names[p.Name] ||
				!strings.HasPrefix(p.Name, fmt.Sprintf("%.52s-code", function)) {
				t.Fatalf("package %d is named %q: %v, %v", i, p.Name, err, api.Validate(p))
			}
			names[p.Name] = true
		}
	})
}

package python

import (
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestTheRuntimeStandsInForFissionsFastAPIImage(t *testing.T) {
	if got := api.BuiltinFor("ghcr.io/fission/python-fastapi-env:1.35.0"); got != api.Python {
		t.Errorf("got the runtime %q", got)
	}
}

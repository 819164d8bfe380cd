package e2e

import (
	"encoding/json"
	"net/http"
	"testing"
)

func TestExampleOrder(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.applyExample(t, "order")
		for _, test := range []struct {
			order, approval string
			shipped         bool
		}{
			{`{"total": 42, "address": "1 High Street"}`, `{"approved": true}`, true},
			{`{"total": 42, "address": "1 High Street"}`, `{"approved": false}`, false},
			{`{"total": 42}`, `{"approved": true}`, false},
		} {
			var started struct{ ID string }
			answer := c.wantExchange(t, "POST /orders", "application/json", test.order, http.StatusAccepted, `"id"`)
			must(t, json.Unmarshal(answer, &started))
			c.run(t, "workflow", "runs", "send", started.ID, "--event", "approval", "--data", test.approval)
			run, err := c.client(t).AwaitRun(t.Context(), c.namespace, started.ID)
			must(t, err)
			var got struct {
				Payment, Refund struct{ Amount int }
				Shipment        struct{ To string }
			}
			must(t, json.Unmarshal(run.Status.Output, &got))
			if got.Payment.Amount != 42 || (got.Shipment.To != "") != test.shipped || (got.Refund.Amount == 42) == test.shipped {
				t.Errorf("%s with %s ended as %s: %s", test.order, test.approval, run.Status.Phase, run.Status.Output)
			}
		}
	})
}

package e2e

import (
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"
)

var lambdaActions = []*modelAction{{
	name: "lambda",
	when: func(m *model, _ []string) bool { return !m.lambda },
	then: func(m *model, _ []string) {
		m.succeeds("fission fn create echo --code ../lambda.js --kind lambda --url /%s-echo --method POST", m.name)
		m.lambda = true
	},
}}

// checkCallersAreApart has two callers overlap in a handler that is written for one at a time.
func (r *modelRun) checkCallersAreApart() error {
	if !r.lambda {
		return nil
	}
	var callers errgroup.Group
	for _, caller := range []string{"ann", "bob"} {
		request := r.loggedIn(modelRequest{
			method: http.MethodPost, path: "/" + r.name + "-echo", body: caller, headers: []string{"Content-Type: text/plain"},
		})
		callers.Go(func() error {
			answer, err := r.send(request)
			if err == nil && string(answer.body) != caller {
				return fmt.Errorf("%s\nbeside another caller, got %d: %s", request, answer.status, answer.body)
			}
			return err
		})
	}
	return callers.Wait()
}

package deploy

import (
	"context"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// result is what -o json prints about a function.
type result struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// URL is empty for a function without a route.
	URL      string `json:"url"`
	Revision int    `json:"revision"`
	Changed  bool   `json:"changed"`
}

// report prints each function's URL. Specs with several functions give an array in place of one object.
func (o *options) report(ctx context.Context, planned *plan.Plan, router project.Router) error {
	results := []result{}
	for _, fn := range specdir.Objects[*api.Function](planned.Directory) {
		r := result{Name: fn.Name, Namespace: fn.Namespace}
		r.Changed = slices.Contains(project.Affected(planned), fn) || planned.Retries(api.KeyOf(fn))
		for _, route := range slices.Backward(specdir.Objects[*api.HTTPTrigger](planned.Directory)) {
			if route.Namespace == fn.Namespace && view.Calls(route, fn.Name) {
				r.URL = router.URL(&route.Spec)
				r.Changed = r.Changed || slices.ContainsFunc(planned.Steps, func(step *plan.Step) bool {
					return step.Key() == api.KeyOf(route)
				})
			}
		}
		s := o.Session
		if fn.Namespace != o.Namespace() {
			s = o.In(fn.Namespace)
		}
		for _, route := range specdir.Objects[*api.HTTPTrigger](planned.Directory) {
			o.access.Warn(ctx, s, route.Name) // Flags are given only for one app, which has one route.
			if route.Namespace == fn.Namespace && view.Calls(route, fn.Name) {
				router.AwaitCertificate(ctx, s, route)
			}
		}
		_, revisions, err := edit.History(ctx, s, fn.Name)
		if err != nil {
			return err
		} else if len(revisions) > 0 {
			r.Revision = revisions[len(revisions)-1].Spec.Revision
		}
		o.print(r)
		if router.Misleads(r.URL) {
			o.IO.Warnf("that URL works only on the server's own machine; for others, give it a --host, " +
				"or give the stages a domain in the specs")
		}
		results = append(results, r)
	}
	o.reportWorkflows(planned, router)
	switch {
	case !o.format.Structured():
		return nil
	case len(results) == 1:
		return o.format.Encode(o.IO, results[0])
	}
	return o.format.Encode(o.IO, results)
}

func (o *options) reportWorkflows(planned *plan.Plan, router project.Router) {
	for _, workflow := range specdir.Objects[*api.Workflow](planned.Directory) {
		if slices.Contains(planned.Workflows(), workflow.Name) {
			o.IO.Notef("%s Deployed workflow %s", term.Green("✓"), workflow.Name)
		} else {
			o.IO.Notef("%s workflow %s is up to date", term.Green("✓"), workflow.Name)
		}
		for _, route := range specdir.Objects[*api.HTTPTrigger](planned.Directory) {
			starts := route.Namespace == workflow.Namespace && route.Spec.FunctionReference.Workflow == workflow.Name
			if starts && !o.format.Structured() {
				o.IO.Linef("%s", term.Bold(router.URL(&route.Spec)))
			}
		}
	}
}

func (o *options) print(r result) {
	if r.Changed {
		o.IO.Notef("%s Deployed %s, revision %d", term.Green("✓"), r.Name, r.Revision)
	} else {
		o.IO.Notef("%s %s is up to date, at revision %d", term.Green("✓"), r.Name, r.Revision)
	}
	if strings.HasPrefix(r.URL, "/") {
		o.IO.Notef("The router's address is not known here. The function answers under this path:")
	}
	if r.URL != "" && !o.format.Structured() {
		o.IO.Linef("%s", term.Bold(r.URL))
	}
}

package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// maxFailures is how many functions' causes one command shows.
const maxFailures = 5

// Failures is the error of functions whose new versions do not serve. There is at least one.
type Failures []api.RolloutFailure

func (all Failures) Error() string {
	var shown []error
	for _, failure := range all[:min(len(all), maxFailures)] {
		shown = append(shown, failure)
	}
	if more := len(all) - maxFailures; more > 0 {
		shown = append(shown, fmt.Errorf("%d more have failed", more))
	}
	text := errors.Join(shown...).Error()
	failedCheck := func(failure api.RolloutFailure) bool { return failure.Reason == api.ReasonCheckFailed }
	if slices.ContainsFunc(all, failedCheck) && !strings.Contains(text, "--check") {
		text += "\nA check stays with its function. Give another with --check, or none with --check default"
	}
	return text
}

// Rejected is the error of a change that was not stored, because of these failures.
type Rejected struct{ Failures }

func (r Rejected) Unwrap() error { return r.Failures }

package builder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/pkg/server/api"
)

// takeVariables fetches those of a stored package's functions.
func (j *job) takeVariables(ctx context.Context) error {
	if j.builder.Variables == nil {
		return nil
	}
	values, target, err := j.builder.Variables(ctx, api.KeyOf(j.Package))
	if err != nil {
		return err
	}
	if !target.Equal(j.Package.Spec.BuiltFor) {
		return errors.New("its variables have changed") // The package has too, so another build follows.
	}
	j.useVariables(values)
	return nil
}

func (j *job) useVariables(values buildvars.Values) {
	j.Variables = values
	j.log.hide(values.Secrets())
}

// describeVariables starts the log. It shows no value.
func (j *job) describeVariables() {
	values := j.Variables
	defaults := maps.Clone(j.Package.Spec.BuildDefaults)
	maps.DeleteFunc(defaults, func(name, _ string) bool { _, given := values.Plain[name]; return given })
	j.list("The build has the variables %s.", slices.Collect(maps.Keys(values.Plain)))
	j.list("From .env.production it has %s.", slices.Collect(maps.Keys(defaults)))
	j.list("The package manager has %s.", slices.Collect(maps.Keys(values.Logins)))
	j.list("Warning: the function holds the value of %s, and so do dumps. "+
		"Give it with --env-file or --env-from-secret instead.", values.Exposed)
}

// adviseOnVariables follows a failure.
func (j *job) adviseOnVariables() {
	j.list("The package manager's settings name %s, which the app does not have. "+
		"Give it with --env-file or --env-from-secret.", j.Variables.Missing)
}

func (j *job) list(format string, names []string) {
	if len(names) > 0 {
		fmt.Fprintf(&j.log, format+"\n", strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
	}
}

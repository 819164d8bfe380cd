package api

import "k8s.io/apimachinery/pkg/util/validation/field"

// validateProcesses checks the release command and the workers.
func (s *FunctionSpec) validateProcesses(path *field.Path) field.ErrorList {
	return check(s.Executor() != Container || s.Release == "" && len(s.Workers) == 0,
		path.Child("release"), field.OmitValueType{}, "a container function has no release command and no workers")
}

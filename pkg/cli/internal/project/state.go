package project

import "fission.local/fission/pkg/server/api"

// applyState passes over a site that is one part of a project, as the flags are then for the other parts.
func (a *App) applyState(fn *api.Function) error {
	if a.EditState == nil || a.alone && fn.Spec.Site != nil {
		return nil
	}
	return a.EditState(&fn.Spec)
}

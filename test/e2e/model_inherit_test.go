package e2e

import "slices"

// neverClosed is true of a stage that has had no check of any kind.
func (s *modelStage) neverClosed() bool { return s.version == 0 || s.direct == mustAdmit }

// hasRoutesToCopy is false while a stage may be protected and has lost its route. A new one may be refused then.
func (m *model) hasRoutesToCopy() bool {
	return !slices.ContainsFunc(modelStages, func(name string) bool {
		return !m.stages[name].routed && !m.stages[name].neverClosed()
	})
}

// frontOfCopy is what a stranger gets from the route of a copy of this stage's app.
func (s *modelStage) frontOfCopy() verdict {
	switch {
	case s.routed && s.front == mustRefuse:
		return mustRefuse
	case s.neverClosed():
		return mustAdmit
	}
	return mayAdmit
}

// inheritAccess is for a stage that gets the app from a source, with a route if it has none.
func (m *model) inheritAccess(s, source *modelStage) {
	if s.version == 0 {
		m.copyAccess(s, source)
	}
	switch {
	case m.folder.specs && m.folder.specsFront == mustRefuse:
		s.front = mustRefuse
	case m.folder.specs && m.folder.specsFront == mayAdmit:
		// They were written from a route that somebody had opened, so they may say that it is public.
		s.front, s.direct, s.mcp = mayAdmit, mayAdmit, mayAdmit
		s.admin = s.admin && s.version != 0
	case s.front == mustAdmit && source.name != "main" && !source.neverClosed():
		s.front = mayAdmit
	}
	if s.front == mayAdmit && s.direct == mustAdmit {
		s.direct = mayAdmit
	}
	if s.front == mayAdmit && s.mcp == mustAdmit {
		s.mcp = mayAdmit
	}
	if s.front == mustRefuse || s.admin {
		s.closeSideDoors()
	}
	s.routed = true
}

// copyAccess makes a new stage as closed as its source. It may also take the checks of any other stage.
func (m *model) copyAccess(s, source *modelStage) {
	s.front, s.direct, s.mcp = source.frontOfCopy(), mustAdmit, mustRefuse
	s.admin = source.admin && source.routed
	if s.front == mustAdmit && slices.ContainsFunc(modelStages, func(name string) bool {
		return !m.stages[name].neverClosed()
	}) {
		s.front = mayAdmit
	}
	s.mayHaveAdmin = slices.ContainsFunc(modelStages, func(name string) bool {
		return m.stages[name].admin || m.stages[name].mayHaveAdmin
	})
	if source.name != "main" && source.mcp != mustRefuse { // A promotion copies a public tool.
		s.mcp = mayAdmit
	}
}

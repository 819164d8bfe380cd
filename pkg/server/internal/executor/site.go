package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/table"
)

// A site has no instance. To its rollout each of its versions is running already, and the check is a trial: every
// router gets the files and looks for a page in them. So no router has to fetch anything once the version serves.

func isSite(load *driver.Load) bool { return load != nil && load.Function.Spec.Site != nil }

// observeSites adds the versions that are sites to what a rollout sees.
func observeSites(f *function, seen *rollout.Observed) {
	for _, version := range [...]*resolution{&f.serving, &f.proposed, &f.latest, &f.refreshed} {
		if isSite(version.load) {
			seen.Running = append(seen.Running, version.version())
		}
	}
	// A trial starts nothing, so the first need not wait for a call.
	if _, rejected := f.rollout.Verdicts[f.latest.version()]; isSite(f.latest.load) && !rejected {
		seen.InUse = true
	}
}

// siteEntry is nil for a load that is no site.
func siteEntry(load *driver.Load) *table.Site {
	if !isSite(load) {
		return nil
	}
	site, code := load.Function.Spec.Site, load.Code
	if len(code.Literal) > 0 {
		code = api.Archive{Filename: code.Filename, Checksum: api.Checksum{Sum: code.SHA256()}}
	}
	// What a URL without a checksum gives may change, so it is not shared with another version.
	id := fmt.Sprintf("%s %q %q %q", cmp.Or(code.SHA256(), load.Version), code.Filename, load.Directory, site.Directory)
	return &table.Site{Fallback: site.Fallback, Files: table.SiteFiles{
		ID: id, Code: code, LiteralSize: len(load.Code.Literal), App: load.Directory, Directory: site.Directory,
	}}
}

// trial is a site that the routers are trying.
type trial struct {
	table.Trial
	passed  map[string]bool // By router.
	failure string
	decided chan struct{}
}

// checkSite begins the trial of a function's candidate.
func (r *reconciliation) checkSite(load *driver.Load) {
	e, f, routers := r.e, r.f, &r.e.routers
	t := &trial{
		Trial:  table.Trial{ID: rand.Text(), Site: *siteEntry(load), Path: f.rollout.Candidate.Check},
		passed: map[string]bool{}, decided: make(chan struct{}),
	}
	t.Site.Files.Code = load.Code // The package may not be stored yet.
	routers.trials = append(routers.trials, t)
	routers.next.Trials, routers.announce = append(routers.next.Trials, t.Trial), true
	ctx := f.attempt.ctx
	e.loop.start(ctx, func() error { return e.awaitTrial(ctx, t, load) }, func(err error) {
		var result rollout.Checked
		if err != nil {
			result.Failure = rollout.Causef(api.ReasonCheckFailed, "%v", err)
		}
		f.handleLogged(result, &e.events)
		e.functions.touch(f.key)
	})
}

func (e *Executor) awaitTrial(ctx context.Context, t *trial, load *driver.Load) error {
	timeout := load.Function.Spec.StartTimeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case <-t.decided:
	case <-ctx.Done():
		var behind []string
		_ = e.loop.do(func() {
			behind = e.routers.yetToPass(t)
			t.failure = cmp.Or(t.failure, "it was given up")
		})
		return fmt.Errorf("the site's files have not reached router %s within %s (--specializationtimeout)",
			cmp.Or(strings.Join(behind, ", "), "pods"), timeout)
	}
	if t.failure != "" {
		return errors.New(t.failure)
	}
	return nil
}

// openTrials is for a router that has just connected.
func (rs *routers) openTrials() (open []table.Trial) {
	for _, t := range rs.trials {
		open = append(open, t.Trial)
	}
	return open
}

func (rs *routers) takeTrialResults(router string, results []table.TrialResult) {
	for _, result := range results {
		for _, t := range rs.trials {
			if t.ID == result.ID {
				t.passed[router], t.failure = result.Failure == "", cmp.Or(t.failure, result.Failure)
			}
		}
	}
}

// yetToPass leaves out the routers that are not connected. Those hold up the acknowledgement of the switch instead.
func (rs *routers) yetToPass(t *trial) (names []string) {
	for name, r := range rs.byName {
		if r.stream != nil && !t.passed[name] {
			names = append(names, name)
		}
	}
	return names
}

// decideTrials ends those that one router has failed, or that all have passed.
func (rs *routers) decideTrials() {
	var open []*trial
	for _, t := range rs.trials {
		if t.failure != "" || len(t.passed) > 0 && len(rs.yetToPass(t)) == 0 {
			close(t.decided)
		} else {
			open = append(open, t)
		}
	}
	rs.trials = open
}

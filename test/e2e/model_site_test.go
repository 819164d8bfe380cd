package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// modelSite is a folder of pages beside the app.
type modelSite struct {
	// releases are the versions that have served, as far back as rollbacks lead. The last one serves.
	releases []int
	// guarded is set once a route protects one of its pages.
	guarded bool
}

func (s modelSite) serving() string {
	if len(s.releases) == 0 {
		return ""
	}
	return fmt.Sprintln(s.releases[len(s.releases)-1])
}

var siteActions = []*modelAction{
	{
		name:    "site",
		choices: [][]string{{"good", "no-index"}},
		when:    func(m *model, args []string) bool { return args[0] == "good" || m.site.serving() != "" },
		then: func(m *model, args []string) {
			version := m.next()
			deploy := fmt.Sprintf("fission deploy ../site --name %[1]s-site --host %[1]s-site.localhost", m.name)
			m.succeeds("mkdir -p ../site && cd ../site && echo %d | tee index.html page.html secret.html .env", version)
			if args[0] == "no-index" {
				m.fails("rm ../site/index.html; %s", deploy)
				return
			}
			m.switchSite(append(m.site.releases, version), deploy)
		},
	},
	{
		name: "site-rollback",
		when: func(m *model, _ []string) bool { return len(m.site.releases) > 1 },
		then: func(m *model, _ []string) {
			earlier := m.site.releases[len(m.site.releases)-2]
			m.switchSite([]int{earlier}, fmt.Sprintf("fission rollback ../site --name %s-site", m.name))
		},
	},
	{
		name: "site-guard",
		when: func(m *model, _ []string) bool { return m.site.serving() != "" && !m.site.guarded },
		then: func(m *model, _ []string) {
			m.succeeds("fission secret create site-keys --from-literal ann=swordfish-swordfish")
			m.succeeds("fission route create site-secret --function %[1]s-site --host %[1]s-site.localhost "+
				"--url /secret.html --api-keys site-keys", m.name)
			m.site.guarded = true
		},
	},
}

// switchSite runs a line that changes the site, while requests must get the old page or the new.
func (m *model) switchSite(releases []int, line string) {
	before := m.site.serving()
	m.site.releases = releases
	allowed := []string{before, m.site.serving()}
	m.add(line, func(r *modelRun) error {
		done := make(chan error, 1)
		go func() { done <- r.shell(line) }()
		var failure error
		for {
			select {
			case err := <-done:
				return cmp.Or(err, failure)
			case <-time.After(10 * time.Millisecond):
			}
			if before != "" {
				failure = cmp.Or(failure, r.trySite("/page", allowed...))
			}
		}
	})
}

// trySite wants one of some pages or, with none, anything but a page.
func (r *modelRun) trySite(path string, pages ...string) error {
	request := r.loggedIn(modelRequest{
		method: http.MethodGet, path: path, headers: []string{"Host: " + r.name + "-site.localhost"},
	})
	answer, err := r.send(request)
	served := answer.status == http.StatusOK
	if err == nil && (served && !slices.Contains(pages, string(answer.body)) || !served && len(pages) > 0) {
		return fmt.Errorf("%s\nmust get one of %q, and got %d: %s", request, pages, answer.status, answer.body)
	}
	return err
}

func (r *modelRun) checkSite() error {
	page := r.site.serving()
	if page == "" {
		return nil
	}
	err := cmp.Or(r.trySite("/", page), r.trySite("/page", page), r.trySite("/.env"))
	if r.site.guarded {
		err = cmp.Or(err, r.trySite("/secret"), r.trySite("/secret.html"), r.trySite("/%73ecret"),
			r.trySite("/fission-function/"+r.namespace+"/"+r.name+"-site/secret"))
	}
	return err
}

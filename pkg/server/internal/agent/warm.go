package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// An app gets no new template for this long after the last was not worth its memory, or did not work.
const (
	pauseAfterDrop    = 5 * time.Minute
	pauseAfterFailure = 24 * time.Hour
)

// templates decides when a host makes, uses and ends the template of each app.
type templates struct {
	// turn has one made at a time, so that they take little from the starts that callers wait for.
	turn sync.Mutex

	mu   sync.Mutex
	kept map[slot]*template
	// models has each app's latest start, until its instance has ended and a template has been considered.
	models map[slot]*model
	paused map[pauseKey]time.Time
}

// slot holds the one template of a function, or of a revision that is called by its number.
type slot struct {
	agent    *Agent
	function workload.Key
}

type pauseKey struct {
	uid               types.UID
	settings, content string
}

// model is a start that has succeeded, and that a template prepares to repeat.
type model struct {
	load     *workload.Load
	settings string
	request  *descriptor.Load
	folders  folders
	imports  []string
}

func newTemplates() *templates {
	return &templates{kept: map[slot]*template{}, models: map[slot]*model{}, paused: map[pauseKey]time.Time{}}
}

// settingsOf adds the agent's variables, which change when a library is supplied.
func (a *Agent) settingsOf(load *workload.Load) string {
	return fmt.Sprint(load.Settings(), a.currentVariables())
}

// mayPreload is false for an app whose interpreter may run other code before the runtime's.
func (a *Agent) mayPreload(load *workload.Load) bool {
	spec := &load.Function.Spec
	if a.runtime.Interpreter == nil || !a.runtime.Interpreter.Preloads || spec.Kind != api.App || spec.Command != "" ||
		spec.Debug != (api.Debug{}) {
		return false
	}
	prefixes := append([]string{"LD_", "DYLD_"}, a.runtime.Interpreter.CodeVariables...)
	return !slices.ContainsFunc(environ(a.currentVariables(), variablesOf(load)), func(variable string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

func (m *model) suits(load *workload.Load, settings string) bool {
	return m.settings == settings && load.Follows(m.load)
}

func (m *model) hasCodeOf(load *workload.Load) bool { return m.load.Content() == load.Content() }

func (m *model) pauseKey() pauseKey {
	return pauseKey{m.load.Function.UID, m.settings, m.load.Content()}
}

// templateFor returns nil if the load has none. It waits for one that is being made, which does the same work.
func (a *Agent) templateFor(ctx context.Context, load *workload.Load) *template {
	all := a.host.templates
	all.mu.Lock()
	t := all.kept[slot{a, load.Key}]
	all.mu.Unlock()
	if t == nil || !t.model.suits(load, a.settingsOf(load)) {
		return nil
	}
	select {
	case <-t.made:
	case <-ctx.Done():
		return nil
	}
	if !t.model.hasCodeOf(load) && t.code != nil && !t.ahead {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.kept[t.slot] != t {
		return nil
	}
	t.used = time.Now()
	if t.isSpent() {
		delete(all.kept, t.slot)
	}
	return t
}

// loadFromTemplate returns errStaleTemplate if the app must start without one.
func (a *Agent) loadFromTemplate(ctx context.Context, id string, load *workload.Load, t *template) (*Instance, error) {
	instance, err := a.loadWith(ctx, id, load, t)
	failure, _ := errors.AsType[*loadError](err)
	if failure != nil && failure.stale {
		err = errStaleTemplate
		if t.model.hasCodeOf(load) { // Another template would be the same.
			a.host.templates.pause(t.model, pauseAfterFailure)
		}
	}
	if t.isSpent() || errors.Is(err, errStaleTemplate) {
		a.host.templates.drop(t)
	}
	if err != nil && load.Saved { // The save that mends this one should be quick too.
		a.makeTemplateSoon(t.slot, t.model)
	}
	return instance, err
}

// learn prepares for the next start of an app that has loaded. But for a save, a spare is of no use before the instance
// has gone, and neither is any template in a host with one function.
func (a *Agent) learn(load *workload.Load, p *prepared, instance *Instance) {
	if len(instance.imports) == 0 || len(p.request.Folders) == 0 || !a.mayPreload(load) {
		return
	}
	all, at := a.host.templates, slot{a, load.Key}
	m := &model{
		load: load, settings: a.settingsOf(load), request: p.request, folders: p.folders, imports: instance.imports,
	}
	all.mu.Lock()
	all.models[at] = m
	t := all.kept[at]
	all.mu.Unlock()
	if t != nil && !t.isFor(m) {
		all.drop(t)
	}
	if a.runtime.Interpreter.Forks && a.host.config.SecretsDir == "" || load.Saved {
		a.makeTemplateSoon(at, m)
	}
	instance.atExit(func() {
		a.inBackground(func() {
			a.makeTemplate(at, m)
			all.mu.Lock()
			defer all.mu.Unlock()
			if all.models[at] == m {
				delete(all.models, at)
			}
		})
	})
}

func (t *template) isFor(m *model) bool {
	return t.model.suits(m.load, m.settings) && t.model.hasCodeOf(m.load) && t.model.load.Saved == m.load.Saved
}

func (a *Agent) inBackground(work func()) {
	if a.host.track() == nil {
		go func() {
			defer a.host.running.Done()
			work()
		}()
	}
}

func (a *Agent) makeTemplateSoon(at slot, m *model) { a.inBackground(func() { a.makeTemplate(at, m) }) }

// makeTemplate does nothing if the app has one, or has started in another way since.
func (a *Agent) makeTemplate(at slot, m *model) {
	a.awaitLoads()
	all := a.host.templates
	all.turn.Lock()
	defer all.turn.Unlock()
	ctx, stop := context.WithCancel(a.ctx)
	t := &template{id: rand.String(12), slot: at, model: m, stop: stop, used: time.Now(), made: make(chan struct{})}
	defer close(t.made)
	if !all.add(t) || ctx.Err() != nil || !a.wantsTemplates() {
		all.drop(t)
		return
	}
	if err := t.make(ctx); err != nil {
		if ctx.Err() == nil {
			slog.Info("an app starts without a template", "function", at.function, "cause", err)
			all.pause(m, pauseAfterFailure)
		}
		all.drop(t)
	}
}

func (a *Agent) wantsTemplates() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.templates
}

func (all *templates) add(t *template) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.kept[t.slot] != nil || all.models[t.slot] != t.model || time.Now().Before(all.paused[t.model.pauseKey()]) {
		return false
	}
	all.kept[t.slot] = t
	return true
}

func (all *templates) drop(t *template) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.kept[t.slot] == t {
		delete(all.kept, t.slot)
	}
	t.stop()
}

func (all *templates) pause(m *model, length time.Duration) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.paused, func(_ pauseKey, until time.Time) bool { return time.Now().After(until) })
	all.paused[m.pauseKey()] = time.Now().Add(length)
}

func (all *templates) list() []*template {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.kept))
}

func (a *Agent) dropTemplates() {
	for _, t := range a.host.templates.list() {
		if t.slot.agent == a {
			a.host.templates.drop(t)
		}
	}
}

// HasTemplates reports whether the host has one, or may yet make one for an instance that it has started.
func (h *Host) HasTemplates() bool {
	h.templates.mu.Lock()
	defer h.templates.mu.Unlock()
	return len(h.templates.kept)+len(h.templates.models) > 0
}

// Warm lists the templates that are ready.
func (h *Host) Warm() (warm []workload.Warm) {
	h.templates.mu.Lock()
	defer h.templates.mu.Unlock()
	for _, t := range h.templates.kept {
		if isClosed(t.made) {
			warm = append(warm, workload.Warm{
				ID: t.id, Function: t.slot.function, PIDs: []int{t.pid()}, Saves: t.saves, Used: t.used,
			})
		}
	}
	return warm
}

// DropWarm ends a template, without blocking. The instances that it has started run on.
func (h *Host) DropWarm(id string) {
	for _, t := range h.templates.list() {
		if t.id == id {
			h.templates.pause(t.model, pauseAfterDrop)
			h.templates.drop(t)
		}
	}
}

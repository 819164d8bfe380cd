// Package pause finds, describes and resumes the triggers, workers, calls and workflow runs that are paused.
package pause

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Work is what is paused.
type Work struct {
	// Triggers also has the functions whose workers are paused.
	Triggers []api.Object
	// Calls and Runs count what was restored, by its namespace.
	Calls, Runs map[string]int
}

// Find looks in a namespace, or in all if it is "".
func Find(ctx context.Context, client *api.Client, namespace string) (Work, error) {
	work := Work{Calls: map[string]int{}, Runs: map[string]int{}}
	for _, kind := range []api.Kind{api.KindTimeTrigger, api.KindMessageQueueTrigger, api.KindFunction} {
		triggers, err := client.Objects(kind).Paused(ctx, namespace)
		if err != nil {
			return work, err
		}
		work.Triggers = append(work.Triggers, Among(triggers).Triggers...)
	}
	runs, err := client.CountRuns(ctx, namespace)
	if err != nil {
		return work, err
	}
	for _, count := range runs {
		if count.Paused > 0 {
			work.Runs[count.Namespace] += count.Paused
		}
	}
	counts, err := client.CountCalls(ctx, namespace)
	for _, count := range counts {
		if count.Paused > 0 {
			work.Calls[count.Namespace] += count.Paused
		}
	}
	return work, err
}

// Among picks the paused triggers from some objects.
func Among(objects []api.Object) Work {
	return Work{Triggers: objects}.Only(api.PausedByRestore, api.PausedInPreview, api.PausedByUser)
}

// Only keeps what was paused for one of these causes.
func (w Work) Only(causes ...api.Pause) Work {
	w.Triggers = slices.DeleteFunc(slices.Clone(w.Triggers), func(trigger api.Object) bool {
		return !slices.Contains(causes, api.PauseOf(trigger))
	})
	if !slices.Contains(causes, api.PausedByRestore) {
		w.Calls, w.Runs = nil, nil
	}
	return w
}

// Group is the part of some Work that one command starts.
type Group struct {
	Timers        int    `json:"timers"`
	QueueTriggers int    `json:"queueTriggers"`
	Workers       int    `json:"workers,omitempty"`
	Calls         int    `json:"calls"`
	Runs          int    `json:"runs,omitempty"`
	Resume        string `json:"resume"`
}

// Total counts all of the work.
func (w Work) Total() (total Group) {
	for _, trigger := range w.Triggers {
		switch trigger := trigger.(type) {
		case *api.TimeTrigger:
			total.Timers++
		case *api.Function:
			total.Workers += len(trigger.Spec.Workers)
		default:
			total.QueueTriggers++
		}
	}
	for _, count := range w.Calls {
		total.Calls += count
	}
	for _, count := range w.Runs {
		total.Runs += count
	}
	return total
}

// Groups splits the work by the command that starts it.
func (w Work) Groups() (groups []Group) {
	byCommand := map[string]Work{"fission resume": w.Only(api.PausedByRestore)}
	for _, trigger := range w.Only(api.PausedInPreview, api.PausedByUser).Triggers {
		command := api.ResumeCommand(trigger)
		byCommand[command] = Work{Triggers: append(byCommand[command].Triggers, trigger)}
	}
	for _, command := range slices.Sorted(maps.Keys(byCommand)) {
		if group := byCommand[command].Total(); group != (Group{}) {
			group.Resume = command
			groups = append(groups, group)
		}
	}
	return groups
}

// Counts is, for example, "2 timers, 1 call".
func (g Group) Counts() string {
	var parts []string
	add := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, view.Plural(count, noun))
		}
	}
	add(g.Timers, "timer")
	add(g.QueueTriggers, "queue trigger")
	add(g.Workers, "worker")
	add(g.Calls, "call")
	add(g.Runs, "workflow run")
	return strings.Join(parts, ", ")
}

func (g Group) String() string { return fmt.Sprintf("%s. Start with: %s", g.Counts(), g.Resume) }

// Note ends a command's output with what stays paused, if anything does.
func (w Work) Note(streams *term.Streams) {
	for _, group := range w.Groups() {
		streams.Notef("Paused: %s", group)
	}
}

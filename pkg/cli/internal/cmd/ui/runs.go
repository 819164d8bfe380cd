package ui

import (
	"cmp"
	"context"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fission.local/fission/pkg/cli/internal/flow"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type (
	runsMsg []*api.WorkflowRun
	// progressMsg brings a pane the run that it draws.
	progressMsg struct {
		pane *pane
		run  *api.WorkflowRun
		err  error
	}
)

func runsTab() tab {
	return tab{"Runs", "No runs yet. Try: fission workflow run NAME", []column{
		{title: "NAME", shrinks: true}, {title: "WORKFLOW", shrinks: true}, {title: "PHASE", toned: true},
		{title: "ACTIVE", shrinks: true}, {title: "AGE", right: true},
	}, runRows}
}

func runRows(w *clusterState, _ int) (rows []row) {
	tones := map[api.RunPhase]tone{
		api.RunPending: busy, api.RunRunning: busy, api.RunSucceeded: good, api.RunFailed: bad, api.RunTimedOut: bad,
	}
	for _, run := range w.runs {
		id, status := run.Namespace+"/"+run.Name, &run.Status
		rows = append(rows, row{
			id: id, order: newestFirst(status.StartedAt) + id, namespace: run.Namespace, value: run,
			tone: tones[status.Phase], note: cmp.Or(flow.Failure(status.ErrorType, status.Cause), status.Message),
			cells: []string{
				run.Name, run.Spec.WorkflowRef, view.RunPhase(run), cmp.Or(strings.Join(status.ActiveStates, ","), "-"),
				w.age(status.StartedAt),
			},
		})
	}
	return rows
}

func followRuns(ctx context.Context, client *api.Client, send func(tea.Msg)) error {
	const shown = 300
	return poll(ctx, time.Second, send, func() (tea.Msg, error) {
		runs, err := client.ListRuns(ctx, api.RunFilter{}, shown)
		return runsMsg(runs), err
	})
}

func (m *model) readProgress(p *pane, run *api.WorkflowRun, delay time.Duration) tea.Cmd {
	actions := m.actions
	return func() tea.Msg {
		select {
		case <-time.After(delay):
		case <-p.ctx.Done():
			return nil
		}
		latest, err := actions.describeRun(p.ctx, run.Namespace, run.Name)
		return progressMsg{p, cmp.Or(latest, run), err}
	}
}

// drawProgress goes on reading a run that has failed too, as it may be retried.
func (m *model) drawProgress(message progressMsg) tea.Cmd {
	if message.err != nil {
		message.pane.setText(message.err.Error())
	} else {
		message.pane.setText(flow.Progress(message.run, m.state.now))
	}
	if message.err == nil && message.run.Status.Phase == api.RunSucceeded {
		return nil
	}
	return m.readProgress(message.pane, message.run, time.Second)
}

func (c cluster) describeRun(ctx context.Context, namespace, name string) (*api.WorkflowRun, error) {
	client, err := c.f.Client(ctx)
	if err != nil {
		return nil, err
	}
	return flow.Describe(ctx, client, namespace, name)
}

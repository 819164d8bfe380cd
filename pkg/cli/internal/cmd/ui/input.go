package ui

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"
	tea "github.com/charmbracelet/bubbletea"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

func (m *model) press(pressed tea.KeyMsg) tea.Cmd {
	m.outcome = outcomeMsg{}
	switch {
	case pressed.Type == tea.KeyCtrlC:
		return tea.Quit
	case pressed.Type == tea.KeyRunes && len(pressed.Runes) > 1 && !pressed.Paste:
		// Keys that are typed quickly arrive as one.
		var commands []tea.Cmd
		for _, r := range pressed.Runes {
			commands = append(commands, m.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}))
			m.settle()
		}
		return tea.Batch(commands...)
	case m.question != nil:
		return m.answer(pressed.String() == "y")
	case m.typing:
		m.typeIn(pressed)
	case key.Matches(pressed, m.keys.filter):
		m.typing = true
	case m.pane != nil:
		m.pressInPane(pressed)
	case key.Matches(pressed, m.keys.quit):
		return tea.Quit
	case !m.navigate(pressed):
		return m.act(pressed)
	}
	return nil
}

func (m *model) answer(yes bool) tea.Cmd {
	do := m.question.do
	m.question = nil
	if !yes {
		return nil
	}
	m.outcome = outcomeMsg{"Working…", busy}
	return func() tea.Msg {
		done, err := do()
		if err != nil {
			return outcomeMsg{err.Error(), bad}
		}
		return outcomeMsg{done, good}
	}
}

// query is what "/" edits at present.
func (m *model) query() *string {
	if m.pane != nil {
		return &m.pane.search
	}
	return &m.filter
}

func (m *model) typeIn(pressed tea.KeyMsg) {
	switch query := m.query(); pressed.Type {
	case tea.KeyRunes, tea.KeySpace:
		*query += string(pressed.Runes)
	case tea.KeyBackspace:
		runes := []rune(*query)
		*query = string(runes[:max(len(runes)-1, 0)])
	case tea.KeyEsc:
		*query, m.typing = "", false
	case tea.KeyEnter, tea.KeyUp, tea.KeyDown:
		m.typing = false
	}
	m.refill()
}

// distance is how many lines a key moves by, or zero.
func (m *model) distance(pressed tea.KeyMsg) int {
	k, page := &m.keys, m.bodyHeight()-1
	for binding, by := range map[*key.Binding]int{&k.up: -1, &k.down: 1, &k.pageUp: -page, &k.pageDown: page,
		&k.first: -math.MaxInt32, &k.last: math.MaxInt32} {
		if key.Matches(pressed, *binding) {
			return by
		}
	}
	return 0
}

func (m *model) pressInPane(pressed tea.KeyMsg) {
	switch {
	case !key.Matches(pressed, m.keys.back, m.keys.quit):
		m.pane.viewport.SetYOffset(m.pane.viewport.YOffset + m.distance(pressed))
	case m.pane.search != "":
		m.pane.search = ""
		m.refill()
	default:
		m.pane.close()
		m.pane = nil
	}
}

// navigate reports whether the key was a navigation key.
func (m *model) navigate(pressed tea.KeyMsg) bool {
	show := func(view int) { m.view, m.table, m.filter = (view+len(m.views))%len(m.views), table{}, "" }
	switch by := m.distance(pressed); {
	case by != 0:
		m.table.move(by)
		return true
	case key.Matches(pressed, m.keys.views):
		show(slices.Index(m.keys.views.Keys(), pressed.String()))
	case key.Matches(pressed, m.keys.next):
		show(m.view + 1)
	case key.Matches(pressed, m.keys.previous):
		show(m.view - 1)
	case key.Matches(pressed, m.keys.back):
		m.filter = ""
	case key.Matches(pressed, m.keys.namespace):
		choices := append(m.namespaces(), "")
		m.namespace = choices[(slices.Index(choices, m.namespace)+1)%len(choices)]
	case key.Matches(pressed, m.keys.help):
		m.open("Keys").setText(m.keys.manual())
	default:
		return false
	}
	m.refill()
	return true
}

func (m *model) open(title string) *pane {
	m.pane = &pane{title: title, viewport: viewport.New(m.width, m.bodyHeight())}
	m.pane.ctx, m.pane.close = context.WithCancel(m.ctx)
	return m.pane
}

// show opens a pane on the selected row, which stays current for as long as the row exists.
func (m *model) show(what string, text func(*row) string) *pane {
	latest := *m.table.current()
	p := m.open(what + " " + latest.cells[0])
	p.source = func() string {
		if r := m.table.current(); r != nil && r.id == latest.id {
			latest = *r
		}
		return text(&latest)
	}
	m.refill()
	return p
}

// act does something with the selected row. The keys are only enabled if it allows that.
func (m *model) act(pressed tea.KeyMsg) tea.Cmd {
	r := m.table.current()
	if r == nil {
		return nil
	}
	ctx, actions := m.ctx, m.actions
	target, _ := api.ParseTarget(r.function)
	switch run, isRun := r.value.(*api.WorkflowRun); {
	case key.Matches(pressed, m.keys.details) && isRun:
		return m.readProgress(m.open("Run "+run.Name), run, 0)
	case key.Matches(pressed, m.keys.details):
		columns := m.table.columns
		m.show("Details of", func(r *row) string {
			return m.state.details(columns[:min(len(columns), len(r.cells))], r)
		})
	case key.Matches(pressed, m.keys.yaml):
		m.show("YAML of", func(r *row) string {
			text, _ := yaml.Marshal(r.value) // It was JSON a moment ago.
			return string(text)
		})
	case key.Matches(pressed, m.keys.logs) && r.build != nil:
		p := m.show("Build of", func(r *row) string { return r.build.Status.BuildLog })
		p.follows = true
		p.viewport.GotoBottom()
	case key.Matches(pressed, m.keys.logs):
		return m.followLogs(r, target)
	case key.Matches(pressed, m.keys.call):
		return m.fetch("GET "+r.function, "Calling…", func(ctx context.Context) (string, error) {
			return actions.call(ctx, r.namespace, target)
		})
	case key.Matches(pressed, m.keys.inspect):
		return m.fetch("Last error of "+r.function, "Looking…", func(ctx context.Context) (string, error) {
			return actions.inspect(ctx, r.failure)
		})
	case key.Matches(pressed, m.keys.rollback):
		m.question = &question{fmt.Sprintf("In %s, roll %s back?", m.place(r), r.function), func() (string, error) {
			return actions.rollback(ctx, r.namespace, r.function)
		}}
	case key.Matches(pressed, m.keys.evict):
		pod := r.value.(api.Pod)
		m.question = &question{fmt.Sprintf("In %s, drain and delete %s?", m.place(r), pod.Name), func() (string, error) {
			return actions.deletePod(ctx, pod.Namespace, pod.Name)
		}}
	}
	return nil
}

// fetch opens a pane for a text that takes a while to come.
func (m *model) fetch(title, meanwhile string, get func(context.Context) (string, error)) tea.Cmd {
	p := m.open(title)
	p.setText(meanwhile)
	return func() tea.Msg {
		text, err := get(p.ctx)
		if err != nil {
			text = err.Error()
		}
		return textMsg{p, text}
	}
}

func (m *model) followLogs(r *row, target api.Target) tea.Cmd {
	title := "Logs of " + target.Function
	if r.pod != "" {
		title += " in " + r.pod
	}
	p, lines, actions := m.open(title), make(chan string, keptLines), m.actions
	p.follows = true
	return tea.Batch(p.receive(lines), func() tea.Msg {
		actions.logs(p.ctx, r.namespace, target.Function, r.pod, lines)
		return nil
	})
}

package ui

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

type model struct {
	ctx     context.Context
	actions actions
	keys    keyMap
	views   []tab
	cluster string

	state         clusterState
	lost          error // Why there is no connection.
	width, height int

	view      int
	namespace string // Empty for all.
	filter    string
	table     table
	pane      *pane

	typing   bool // Keys go to the filter, or to the pane's search.
	question *question
	outcome  outcomeMsg
}

// question is an action that waits for a yes.
type question struct {
	text string
	do   func() (string, error)
}

type (
	tickMsg time.Time
	// outcomeMsg is the result of an action. It shows until the next key.
	outcomeMsg struct {
		text string
		tone tone
	}
)

func newModel(ctx context.Context, actions actions, cluster, namespace string, now time.Time) *model {
	return &model{
		ctx: ctx, actions: actions, keys: newKeyMap(), views: views(), cluster: cluster, namespace: namespace,
		state: clusterState{now: now, objects: map[api.Kind][]api.Object{}}, width: 80, height: 24,
	}
}

func tick() tea.Cmd {
	return tea.Tick(time.Second, func(now time.Time) tea.Msg { return tickMsg(now) })
}

func (m *model) Init() tea.Cmd { return tick() }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case tea.KeyMsg:
		next = m.press(message)
		m.settle()
		return m, next
	case linesMsg:
		message.pane.add(message.lines)
		return m, message.pane.receive(message.more)
	case textMsg:
		message.pane.setText(message.text)
	case outcomeMsg:
		m.outcome = message
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tickMsg:
		m.state.now, next = time.Time(message), tick()
	case liveMsg:
		m.state.live, m.lost = api.Live(message), nil
	case objectsMsg:
		m.state.objects[message.kind] = message.objects
	case trafficMsg:
		m.state.traffic = byFunction(message)
	case historyMsg:
		m.state.history = message
	case runsMsg:
		m.state.runs = message
	case progressMsg:
		next = m.drawProgress(message)
	case lostMsg:
		m.lost = message.cause
	}
	m.refill()
	return m, next
}

// refill brings the table, and a pane that shows one of its rows, up to date with the cluster.
func (m *model) refill() {
	view := m.views[m.view]
	columns, width := view.columns, m.width
	rows := slices.DeleteFunc(view.rows(&m.state, width), func(r row) bool {
		matches := func(cell string) bool { return contains(cell, m.filter) }
		return m.namespace != "" && r.namespace != "" && r.namespace != m.namespace ||
			!matches(r.namespace) && !slices.ContainsFunc(r.cells, matches)
	})
	if m.namespace == "" && len(m.namespaces()) > 1 {
		// It is never dropped, as nothing else tells the stages of a project apart.
		columns = append(slices.Clip(columns), column{title: "NAMESPACE", shrinks: true})
		for i := range rows {
			rows[i].cells = append(rows[i].cells, rows[i].namespace)
		}
	}
	m.table.fill(columns, rows, width)
	if m.pane != nil {
		m.pane.layOut(m.width, m.bodyHeight())
		if m.pane.source != nil {
			m.pane.setText(m.pane.source())
		}
	}
	m.settle()
}

func (m *model) settle() {
	m.table.scrollInto(m.bodyHeight() - 1)
	m.keys.enableFor(m.table.current())
}

// place names a row's namespace, and the stage of its function if that has one.
func (m *model) place(r *row) string {
	target, _ := api.ParseTarget(r.function)
	for _, fn := range m.state.objects[api.KindFunction] {
		if _, name := stage.Of(fn); name != "" && fn.GetNamespace() == r.namespace && fn.GetName() == target.Function {
			return "stage " + name + " (" + r.namespace + ")"
		}
	}
	return "namespace " + r.namespace
}

func (m *model) namespaces() (names []string) {
	for _, objects := range m.state.objects {
		for _, obj := range objects {
			if at, known := slices.BinarySearch(names, obj.GetNamespace()); !known {
				names = slices.Insert(names, at, obj.GetNamespace())
			}
		}
	}
	return names
}

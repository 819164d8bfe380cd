package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"fission.local/fission/pkg/cli/internal/term"
)

// bodyHeight is what the three lines above and the two below leave.
func (m *model) bodyHeight() int { return max(m.height-5, 2) }

func faint(text string) string { return lipgloss.NewStyle().Faint(true).Render(text) }
func bold(text string) string  { return lipgloss.NewStyle().Bold(true).Render(text) }

func (m *model) View() string {
	lines := append([]string{m.heading(), m.tabs(), faint(strings.Repeat("─", m.width))}, m.body()...)
	lines = append(lines, make([]string, max(3+m.bodyHeight()-len(lines), 0))...)
	lines = append(lines, m.message(), m.hints())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "")
	}
	return strings.Join(lines, "\n")
}

func (m *model) heading() string {
	connection := good.style().Render("● live")
	if m.lost != nil {
		connection = bad.style().Render("○ reconnecting")
	}
	return spread(" "+bold("fission")+"  "+faint(term.OneLine(m.cluster)),
		"  "+faint("namespace ")+term.OneLine(cmp.Or(m.namespace, "all"))+"  "+connection+" ", m.width)
}

func (m *model) tabs() string {
	if m.pane != nil {
		return spread(" "+bold(term.OneLine(m.pane.title)),
			faint(fmt.Sprintf(" %.0f%% ", 100*m.pane.viewport.ScrollPercent())), m.width)
	}
	var tabs string
	for i, view := range m.views {
		if m.width < 100 {
			view.title = strings.Replace(view.title, "Environments", "Envs", 1)
		}
		if m.width < 90 { // The whole row must fit a terminal of 80 columns.
			view.title = strings.Replace(view.title, "Functions", "Fns", 1)
		}
		if i == m.view {
			tabs += lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Color("6")).Render(fmt.Sprintf("[%d %s]",
				i+1, view.title))
		} else {
			tabs += faint(fmt.Sprintf(" %d ", i+1)) + view.title + " "
		}
	}
	return spread(tabs, faint(fmt.Sprintf("%d/%d ", min(m.table.selected+1, len(m.table.rows)), len(m.table.rows))),
		m.width)
}

func (m *model) body() []string {
	switch {
	case m.pane != nil && len(m.pane.lines) == 0:
		return []string{faint(" Nothing yet.")}
	case m.pane != nil:
		return strings.Split(m.pane.viewport.View(), "\n")
	case len(m.table.rows) > 0:
		return m.table.draw(m.width, m.bodyHeight()-1)
	case m.filter != "":
		return []string{"", faint(gap + "Nothing matches the filter. Esc clears it.")}
	}
	return []string{"", faint(gap + m.views[m.view].empty)}
}

// message is the most important notice, which the footer shows.
func (m *model) message() string {
	say := func(t tone, text string) string {
		return " " + t.style().Render(ansi.Truncate(term.OneLine(strings.Join(strings.Fields(text), " ")), m.width-2, "…"))
	}
	switch r := m.table.current(); {
	case m.question != nil:
		return say(busy, m.question.text+" y/n")
	case m.typing:
		return " /" + term.OneLine(*m.query()) + "▏"
	case m.outcome.text != "":
		return say(m.outcome.tone, m.outcome.text)
	case m.lost != nil:
		return say(bad, "Connection lost: "+m.lost.Error())
	case m.pane == nil && r != nil && r.note != "":
		return say(r.tone, r.note)
	case *m.query() != "":
		return " /" + term.OneLine(*m.query())
	}
	return ""
}

func (m *model) hints() string {
	list := func(available int, bindings ...key.Binding) (text string) {
		for _, binding := range bindings {
			hint := " " + bold(binding.Help().Key) + " " + faint(binding.Help().Desc) + " "
			if binding.Enabled() && ansi.StringWidth(text+hint) <= available {
				text += hint
			}
		}
		return text
	}
	k := m.keys
	if m.pane != nil {
		k.filter.SetHelp("/", "search")
		return list(m.width, k.up, k.down, k.last, k.filter, k.back)
	}
	always := list(m.width, k.help, k.quit)
	return spread(list(m.width-ansi.StringWidth(always), k.details, k.inspect, k.logs, k.call, k.rollback,
		k.evict, k.filter, k.yaml, k.namespace), always, m.width)
}

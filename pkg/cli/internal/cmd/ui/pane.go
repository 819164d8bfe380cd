package ui

import (
	"context"
	"strings"

	"github.com/charmbracelet/bubbles/viewport"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"fission.local/fission/pkg/cli/internal/term"
)

const keptLines = 2000

// pane is text in place of the table: logs, details, YAML, an answer, or the keys.
type pane struct {
	title    string
	lines    []string
	search   string
	viewport viewport.Model
	// follows keeps the end in view, for as long as the user has not scrolled away from it.
	follows bool
	// source, if set, gives the text anew when the cluster changes.
	source func() string

	ctx   context.Context // Ends when the pane closes.
	close context.CancelFunc
}

// linesMsg brings a pane more lines, and says where the next will come from.
type linesMsg struct {
	pane  *pane
	lines []string
	more  <-chan string
}

// textMsg replaces a pane's text.
type textMsg struct {
	pane *pane
	text string
}

// receive waits for a line, and takes all that have come with it.
func (p *pane) receive(more <-chan string) tea.Cmd {
	return func() tea.Msg {
		select {
		case line := <-more:
			lines := []string{line}
			for range len(more) {
				lines = append(lines, <-more)
			}
			return linesMsg{p, lines, more}
		case <-p.ctx.Done():
			return nil
		}
	}
}

func (p *pane) setText(text string) {
	p.lines = nil
	p.add(strings.Split(strings.TrimRight(text, "\n"), "\n"))
}

func (p *pane) add(lines []string) {
	for _, line := range lines {
		p.lines = append(p.lines, strings.ReplaceAll(term.Safe(line), "\t", "    "))
	}
	p.lines = p.lines[max(len(p.lines)-keptLines, 0):]
	p.layOut(p.viewport.Width, p.viewport.Height)
}

// layOut shows the lines that have the search in them, wrapped to the width.
func (p *pane) layOut(width, height int) {
	atEnd := p.viewport.AtBottom()
	var shown []string
	for _, line := range p.lines {
		if !contains(line, p.search) {
			continue
		}
		if p.search != "" {
			line = strings.ReplaceAll(line, p.search, lipgloss.NewStyle().Reverse(true).Render(p.search))
		}
		if len(line) > width {
			line = ansi.Hardwrap(line, width, true)
		}
		shown = append(shown, line)
	}
	p.viewport.Width, p.viewport.Height = width, height
	p.viewport.SetContent(strings.Join(shown, "\n"))
	if p.follows && atEnd {
		p.viewport.GotoBottom()
	}
}

func contains(text, search string) bool {
	return search == "" || strings.Contains(strings.ToLower(text), strings.ToLower(search))
}

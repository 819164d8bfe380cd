package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"fission.local/fission/pkg/cli/internal/term"
)

// tone is the colour of a row's state. The row's text says the same, for terminals without colour.
type tone int

const (
	plain tone = iota
	good
	busy
	bad
)

func (t tone) style() lipgloss.Style {
	return lipgloss.NewStyle().Foreground(lipgloss.Color([]string{plain: "", good: "2", busy: "3", bad: "1"}[t]))
}

type column struct {
	title string
	// shrinks lets the cells be cut. Dropped, if not zero, is how long the column stays as the
	// window narrows: those with the lowest number go first.
	shrinks      bool
	dropped      int
	right, toned bool
}

const (
	gap    = "  "
	cursor = "▸ "
)

// table is the rows of the present view, and which of them is selected.
type table struct {
	columns  []column
	rows     []row
	widths   []int // Zero for a column that does not fit.
	selected int
	top      int // The first row on screen.
}

// fill replaces the rows. The selection stays with its row or, if that has gone, in its place.
func (t *table) fill(columns []column, rows []row, width int) {
	for _, r := range rows {
		for i, cell := range r.cells {
			r.cells[i] = term.OneLine(cell)
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return strings.Compare(a.order, b.order) })
	if was := t.current(); was != nil {
		if at := slices.IndexFunc(rows, func(r row) bool { return r.id == was.id }); at >= 0 {
			t.selected = at
		}
	}
	t.columns, t.rows = columns, rows
	t.move(0)
	t.fit(width - ansi.StringWidth(cursor))
}

func (t *table) current() *row {
	if t.selected >= len(t.rows) {
		return nil
	}
	return &t.rows[t.selected]
}

func (t *table) move(by int) { t.selected = max(min(t.selected+by, len(t.rows)-1), 0) }

// scrollInto keeps the selected row on screen.
func (t *table) scrollInto(height int) {
	t.top = max(min(t.top, t.selected, len(t.rows)-height), t.selected-height+1, 0)
}

// fit cuts long names a little, then drops the less important columns, and then cuts what it must.
func (t *table) fit(width int) {
	t.widths = make([]int, len(t.columns))
	for i, column := range t.columns {
		t.widths[i] = ansi.StringWidth(column.title)
		for _, r := range t.rows {
			if len(r.cells[i]) > t.widths[i] {
				t.widths[i] = max(t.widths[i], min(ansi.StringWidth(r.cells[i]), width))
			}
		}
	}
	natural := slices.Clone(t.widths)
	for rank, least := range []int{24, 18, 12, 4} {
		for i, column := range t.columns {
			t.widths[i] = natural[i]
			if column.dropped != 0 && column.dropped <= rank {
				t.widths[i] = 0
			}
		}
		if t.shrink(width, least) {
			return
		}
	}
}

// shrink narrows the widest columns that may shrink, and reports whether the table then fits.
func (t *table) shrink(width, least int) bool {
	excess := -len(gap) - width
	for _, w := range t.widths {
		if w > 0 {
			excess += w + len(gap)
		}
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, column := range t.columns {
			if column.shrinks && t.widths[i] > least && (widest < 0 || t.widths[i] > t.widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return false
		}
		t.widths[widest]--
	}
	return true
}

func (t *table) line(cells []string, style func(column) lipgloss.Style) string {
	var shown []string
	for i, column := range t.columns {
		if t.widths[i] == 0 {
			continue
		}
		cell := cut(cells[i], t.widths[i], column.title)
		padding := strings.Repeat(" ", t.widths[i]-ansi.StringWidth(cell))
		cell = style(column).Render(cell)
		if column.right {
			shown = append(shown, padding+cell)
		} else {
			shown = append(shown, cell+padding)
		}
	}
	return strings.Join(shown, gap)
}

// cut shortens the text of a column. Names and namespaces keep their ends, which tell one pod or stage from the next.
func cut(text string, width int, title string) string {
	const end = 5
	switch length := ansi.StringWidth(text); {
	case length <= width || text == title:
	case title == "NAMESPACE":
		return "…" + ansi.Cut(text, length-width+1, length)
	case title == "NAME" && width > 2*end:
		return ansi.Truncate(text, width-end, "…") + ansi.Cut(text, length-end, length)
	}
	return ansi.Truncate(text, width, "…")
}

// draw returns the heading and at most height rows.
func (t *table) draw(width, height int) []string {
	unstyled := func(column) lipgloss.Style { return lipgloss.NewStyle() }
	var titles []string
	for _, column := range t.columns {
		titles = append(titles, column.title)
	}
	lines := []string{gap + lipgloss.NewStyle().Bold(true).Render(t.line(titles, unstyled))}
	for i := t.top; i < min(t.top+height, len(t.rows)); i++ {
		r := &t.rows[i]
		if i == t.selected {
			lines = append(lines, lipgloss.NewStyle().Reverse(true).Render(spread(cursor+t.line(r.cells, unstyled), "", width)))
			continue
		}
		lines = append(lines, gap+t.line(r.cells, func(c column) lipgloss.Style {
			if c.toned {
				return r.tone.style()
			}
			return lipgloss.NewStyle()
		}))
	}
	return lines
}

// spread fills a line with one text at its left and one at its right. The left one is cut if both do not fit.
func spread(left, right string, width int) string {
	available := max(width-ansi.StringWidth(right), 0)
	left = ansi.Truncate(left, available, "…")
	return left + strings.Repeat(" ", available-ansi.StringWidth(left)) + right
}

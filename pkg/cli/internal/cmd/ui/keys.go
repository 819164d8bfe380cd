package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/key"
)

type keyMap struct {
	up, down, pageUp, pageDown, first, last    key.Binding
	views, next, previous, filter, namespace   key.Binding
	details, logs, yaml, call, rollback, evict key.Binding
	inspect, help, back, quit                  key.Binding
}

func newKeyMap() keyMap {
	bind := func(shown, does string, keys ...string) key.Binding {
		return key.NewBinding(key.WithKeys(keys...), key.WithHelp(shown, does))
	}
	return keyMap{
		up: bind("↑ k", "up", "up", "k"), down: bind("↓ j", "down", "down", "j"),
		pageUp: bind("pgup", "page up", "pgup", "ctrl+b"), pageDown: bind("pgdn", "page down", "pgdown", "ctrl+f", " "),
		first: bind("g", "first", "g", "home"), last: bind("G", "last", "G", "end"),
		views: bind("1-8", "view", "1", "2", "3", "4", "5", "6", "7", "8"),
		next:  bind("tab", "next view", "tab", "right"), previous: bind("⇧tab", "previous view", "shift+tab", "left"),
		filter: bind("/", "filter", "/"), namespace: bind("n", "namespace", "n"),
		details: bind("⏎", "details", "enter", "d"), logs: bind("l", "logs", "l"), yaml: bind("y", "yaml", "y"),
		call: bind("t", "test", "t"), rollback: bind("r", "roll back", "r"), evict: bind("x", "delete", "x", "ctrl+d"),
		inspect: bind("e", "last error", "e"),
		help:    bind("?", "keys", "?"), back: bind("esc", "back", "esc"), quit: bind("q", "quit", "q"),
	}
}

// enableFor leaves on the keys that can do something with a row, which may be nil.
func (k *keyMap) enableFor(r *row) {
	k.details.SetEnabled(r != nil)
	k.yaml.SetEnabled(r != nil)
	k.logs.SetEnabled(r != nil && (r.function != "" || r.build != nil))
	k.call.SetEnabled(r != nil && r.function != "")
	k.rollback.SetEnabled(r != nil && r.function != "" && !strings.Contains(r.function, "@"))
	k.inspect.SetEnabled(r != nil && r.failure != "")
	k.evict.SetEnabled(r != nil && r.pod != "")
}

// manual is the text behind "?".
func (k keyMap) manual() string {
	var text strings.Builder
	columns := [][]key.Binding{
		{k.up, k.down, k.pageUp, k.pageDown, k.first, k.last},
		{k.views, k.next, k.previous, k.filter, k.namespace, k.back, k.quit},
		{k.details, k.logs, k.inspect, k.yaml, k.call, k.rollback, k.evict},
	}
	fmt.Fprintf(&text, "%-24s%-24s%s\n\n", "Move", "Look", "The selected row")
	for line := range len(columns[1]) {
		for _, column := range columns {
			var help key.Help
			if line < len(column) {
				help = column[line].Help()
			}
			fmt.Fprintf(&text, "%-6s%-18s", help.Key, help.Desc)
		}
		text.WriteString("\n")
	}
	return text.String() + "\nIn logs and other text, / searches, and G follows the end again.\n" +
		"Only pods can be deleted here. They drain first."
}

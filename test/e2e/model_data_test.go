package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// modelNotes is the app "notes", which appends to a file that each of its releases has another content for.
type modelNotes struct {
	// version is "" while there is no function.
	version string
	// lines are those of the file, once the app has changed it.
	lines []string
	// hasData is set from its first deploy until "data delete".
	hasData bool
}

var dataActions = []*modelAction{
	{
		name:       "deploy-notes",
		choices:    [][]string{{"good", "broken"}},
		ownCluster: true,
		when:       func(m *model, args []string) bool { return args[0] == "good" || m.notes.version != "" },
		then: func(m *model, args []string) {
			const deploy = "echo %s | tee ../notes/notes.txt > ../notes/version.txt && " +
				"fission deploy ../notes --prefix /notes --public"
			if args[0] == "broken" {
				m.fails(deploy, "broken")
				return
			}
			m.notes.version, m.notes.hasData = fmt.Sprint("v", m.next()), true
			m.succeeds(deploy, m.notes.version)
		},
	},
	{
		name:   "write-note",
		weight: 1,
		when:   func(m *model, _ []string) bool { return m.notes.version != "" },
		then: func(m *model, _ []string) {
			request := m.notesRequest(fmt.Sprint("note", m.next()))
			m.notes.lines = append(m.notes.file(), request.body)
			m.add(request.String(), func(r *modelRun) error { _, err := r.send(request); return err })
		},
	},
	{
		name: "delete-notes",
		when: func(m *model, _ []string) bool { return m.notes.version != "" },
		then: func(m *model, _ []string) {
			m.succeeds("fission fn delete notes")
			m.notes.version = ""
		},
	},
	{
		name: "delete-data",
		when: func(m *model, _ []string) bool { return m.notes.hasData },
		then: func(m *model, _ []string) {
			if m.notes.version != "" {
				m.fails("fission data delete notes")
				return
			}
			m.succeeds("fission data delete notes")
			m.notes = modelNotes{}
		},
	},
}

func (n modelNotes) file() []string {
	if n.lines == nil {
		return []string{n.version}
	}
	return n.lines
}

func (m *model) notesRequest(note string) modelRequest {
	return m.loggedIn(modelRequest{method: http.MethodPost, path: "/notes", body: note})
}

// checkData wants every note to be there until "data delete", and the file to follow the releases until the first.
func (r *modelRun) checkData() error {
	if r.notes.version == "" {
		if r.notes.hasData {
			return r.shell("fission data list | grep '^notes.*unused'")
		}
		return nil
	}
	request := r.notesRequest("")
	answer, err := r.send(request)
	want := append([]string{r.notes.version}, r.notes.file()...)
	if err == nil && !slices.Equal(strings.Fields(string(answer.body)), want) {
		return fmt.Errorf("%s\nmust answer %v, and gave %d: %s", request, want, answer.status, answer.body)
	}
	return err
}

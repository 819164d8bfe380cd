package flow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Mermaid draws a workflow as a state diagram.
func Mermaid(spec *api.WorkflowSpec) string {
	return MermaidOf(&api.WorkflowRunStatus{Definition: spec})
}

// MermaidOf draws the workflow of a run that Describe has read, with its states coloured by their outcomes.
func MermaidOf(run *api.WorkflowRunStatus) string {
	d := &diagram{outcomes: outcomesOf(run), classes: map[api.RunPhase][]string{}}
	d.plainID = regexp.MustCompile(`^[A-Za-z]\w*$`)
	d.text.WriteString("stateDiagram-v2\n")
	d.graph(run.Definition.Graph(), place{}, "    ")
	for _, class := range []struct {
		phase  api.RunPhase
		colour string
	}{
		{api.RunSucceeded, "#b7e4c7"}, {api.RunFailed, "#f5b7b1"}, {api.RunRunning, "#ffe08a"},
		{api.RunWaiting, "#bde0fe"}, {api.RunCancelled, "#d9d9d9"},
	} {
		if ids := d.classes[class.phase]; len(ids) > 0 {
			fmt.Fprintf(&d.text, "    classDef %[1]s fill:%[2]s,color:#000\n    class %[3]s %[1]s\n",
				strings.ToLower(string(class.phase)), class.colour, strings.Join(ids, ","))
		}
	}
	return d.text.String()
}

type diagram struct {
	text     strings.Builder
	outcomes map[place]api.RunStep
	classes  map[api.RunPhase][]string
	plainID  *regexp.Regexp
	aliases  int
}

func (d *diagram) graph(graph api.WorkflowBranch, at place, indent string) {
	line := func(format string, args ...any) { fmt.Fprintf(&d.text, indent+format+"\n", args...) }
	ids, names := map[string]string{}, graph.Reachable()
	for _, name := range names {
		ids[name] = d.id(name, at)
		if ids[name] != name {
			line(`state "%s" as %s`, escape(name), ids[name])
		}
	}
	line("[*] --> %s", ids[graph.StartAt])
	for _, name := range names {
		state, id := graph.States[name], ids[name]
		if step, visited := d.outcomes[place{at.parent, at.branch, name}]; visited {
			d.classes[step.Phase] = append(d.classes[step.Phase], id)
		}
		if len(state.Branches) > 0 {
			line("state %s {", id)
			for i, branch := range state.Branches {
				if i > 0 {
					line("    --")
				}
				d.graph(branch, branchPlace(name, &state, i), indent+"    ")
			}
			line("}")
		}
		for _, way := range ways(&state) {
			arrow := fmt.Sprintf("%s --> %s", id, cmp.Or(ids[way.to], "[*]"))
			if way.when != "" {
				arrow += " : " + escape(way.when)
			}
			line("%s", arrow)
		}
	}
}

// id is the state's name, unless Mermaid would misread that. Names in branches may repeat others.
func (d *diagram) id(name string, at place) string {
	const keywords = "state note class classdef style direction scale hide default as click href acctitle accdescr root"
	reserved := slices.Contains(strings.Fields(keywords), strings.ToLower(name))
	if at.parent == "" && d.plainID.MatchString(name) && !reserved {
		return name
	}
	d.aliases++
	return fmt.Sprint("_", d.aliases)
}

// escape keeps users' text from being read as Mermaid or as HTML.
func escape(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r < ' ' || r > '~' || strings.ContainsRune("\"#%&:;<>[]{}`\\*", r) {
			fmt.Fprintf(&safe, "#%d;", r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// modelAction is something that a user does.
type modelAction struct {
	name string
	// choices has the words that each argument may be.
	choices [][]string
	// weight is how many times more likely it is than usual, less one.
	weight int
	// ownCluster keeps it off a cluster that other tests share.
	ownCluster bool
	// interrupts is set if requests may fail while it runs.
	interrupts bool
	// when says whether it makes sense now. Nil is always.
	when func(m *model, args []string) bool
	// then changes the model, and adds the commands that should change the cluster likewise.
	then func(m *model, args []string)
}

// modelStep is an action with its arguments, such as "deploy staging broken".
type modelStep struct {
	*modelAction
	args []string
}

func (s modelStep) String() string { return strings.Join(append([]string{s.name}, s.args...), " ") }

func (s modelStep) possible(m *model) bool {
	return (!s.ownCluster || !m.shared) && (s.when == nil || s.when(m, s.args))
}

// steps is the action with each combination of its arguments.
func (a *modelAction) steps() []modelStep {
	steps := []modelStep{{modelAction: a}}
	for _, words := range a.choices {
		var longer []modelStep
		for _, step := range steps {
			for _, word := range words {
				longer = append(longer, modelStep{a, append(slices.Clone(step.args), word)})
			}
		}
		steps = longer
	}
	return steps
}

type modelScript []modelStep

func (s modelScript) String() string {
	var words []string
	for _, step := range s {
		words = append(words, step.String())
	}
	return strings.Join(words, "; ")
}

func parseModelScript(text string) (script modelScript, _ error) {
	known := map[string]modelStep{}
	for _, action := range modelActions {
		for _, step := range action.steps() {
			known[step.String()] = step
		}
	}
	for words := range strings.SplitSeq(text, ";") {
		step, ok := known[strings.TrimSpace(words)]
		if !ok {
			return nil, fmt.Errorf("%q is no step", words)
		}
		script = append(script, step)
	}
	return script, nil
}

// generate runs the state machine on the model alone, so a seed gives the same script whatever the cluster does.
func (mt *modelTest) generate(seed int) modelScript {
	return rapid.Custom(func(t *rapid.T) (script modelScript) {
		m, machine := newModel("shop", "default", mt.shared), map[string]func(*rapid.T){}
		// Rapid favours the first names, so each script favours other actions.
		for rank, action := range rapid.Permutation(modelActions).Draw(t, "order") {
			for again := range action.weight + 1 {
				machine[fmt.Sprint(again, rank+100, action.name)] = func(t *rapid.T) {
					if len(script) == mt.steps {
						return
					}
					steps := slices.DeleteFunc(action.steps(), func(step modelStep) bool { return !mt.allows(m, step) })
					if len(steps) == 0 {
						t.SkipNow()
					}
					step := rapid.SampledFrom(steps).Draw(t, "step")
					step.then(m, step.args)
					script = append(script, step)
				}
			}
		}
		for len(script) < mt.steps {
			t.Repeat(machine)
		}
		return script
	}).Example(seed)
}

func (mt *modelTest) allows(m *model, step modelStep) bool {
	words := step.String()
	return mt.only.MatchString(words) && !mt.skip.MatchString(words) && step.possible(m)
}

// shrinkFinding drops ever smaller runs of steps, as long as the same check fails. Rapid's own shrinking needs
// hundreds of tries, and here each takes a new cluster.
func shrinkFinding(found *modelFinding, try func(modelScript) *modelFinding) *modelFinding {
	for size := len(found.script) / 2; size > 0; size /= 2 {
		for end := len(found.script); end >= size; {
			shorter := try(slices.Concat(found.script[:end-size], found.script[end:]))
			if shorter != nil && shorter.by == found.by {
				found = shorter
			}
			end = min(end-size, len(found.script))
		}
	}
	return found
}

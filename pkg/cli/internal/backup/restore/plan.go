// Package restore brings a snapshot into an installation: it plans, writes, and waits.
package restore

import (
	"context"
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Result is what a restore does with one object.
type Result string

// The values of Result.
const (
	Unchanged Result = "unchanged"
	Created   Result = "created"
	// Converted is created, in another form than the source had.
	Converted Result = "converted"
	Replaced  Result = "replaced"
	Skipped   Result = "skipped"
	Conflict  Result = "conflict"
	LeftOut   Result = "left out"
)

// Results lists them with the problems last.
func Results() []Result {
	return []Result{Unchanged, Created, Converted, Replaced, Skipped, Conflict, LeftOut}
}

// OnConflict settles what happens to an existing object that differs. "" leaves it a Conflict.
type OnConflict string

// The values of OnConflict.
const (
	Skip    OnConflict = "skip"
	Replace OnConflict = "replace"
)

// Step is the plan for one object, and afterwards what became of it.
type Step struct {
	snapshot.ID
	Result   Result   `json:"result"`
	Why      []string `json:"why,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	entry  *snapshot.Entry
	exists bool
	// displaces lists existing routes that go, as this one takes their requests.
	displaces []snapshot.ID
}

func (s *Step) set(result Result, format string, args ...any) {
	s.Result, s.Why = result, []string{fmt.Sprintf(format, args...)}
}

func (s *Step) writes() bool {
	return s.Result == Created || s.Result == Converted || s.Result == Replaced
}

// holds reports whether the installation will have the object as the dump has it.
func (s *Step) holds() bool { return s.writes() || s.Result == Unchanged }

// Options are the user's answers to what a restore may meet.
type Options struct {
	OnConflict OnConflict
	// Public lets the dump's open routes lead to functions that the installation protects.
	Public bool
}

// Plan is a restore that has been checked against an installation.
type Plan struct {
	Options
	Steps []*Step

	client   *api.Client
	snapshot *snapshot.Snapshot
	existing map[snapshot.ID]api.Object
	byID     map[snapshot.ID]*Step
}

// NewPlan decides what to do with each object, and writes nothing.
func NewPlan(
	ctx context.Context, client *api.Client, s *snapshot.Snapshot, options Options,
) (p *Plan, err error) {
	s.Sort()
	p = &Plan{client: client, snapshot: s, Options: options, byID: map[snapshot.ID]*Step{}}
	if p.existing, err = readExisting(ctx, client, s); err != nil {
		return nil, err
	}
	for _, entry := range s.Entries {
		p.Steps = append(p.Steps, p.decide(entry))
	}
	p.keepHistoriesWhole()
	if err := p.check(ctx); err != nil {
		return nil, err
	}
	p.skipOrphanedRevisions()
	p.warnOfGaps()
	return p, nil
}

func (p *Plan) decide(entry *snapshot.Entry) *Step {
	step := &Step{ID: entry.ID, entry: entry, Result: Created, Why: slices.Clone(entry.Converted)}
	if len(entry.Converted) > 0 {
		step.Result = Converted
	}
	if entry.Object == nil {
		step.set(LeftOut, "%s", entry.LeftOut)
		return step
	}
	existing, first := p.existing[entry.ID], p.byID[entry.ID]
	keepCredentials(existing, entry.Object)
	switch invalid := api.Validate(entry.Object); {
	case first != nil && snapshot.Difference(first.entry.Object, entry.Object) == "":
		step.set(Skipped, "the dump holds it twice")
		return step
	case first != nil:
		step.set(LeftOut, "the dump holds another of this name before it")
		return step
	case existing != nil && snapshot.Difference(existing, entry.Object) == "":
		step.Result, step.Why = Unchanged, nil
	case invalid != nil:
		step.set(LeftOut, "%v", invalid)
	case existing != nil:
		p.conflict(step, "the existing one differs in %s", snapshot.Difference(existing, entry.Object))
	}
	step.exists, p.byID[entry.ID] = existing != nil, step
	return step
}

func (p *Plan) conflict(step *Step, format string, args ...any) {
	step.set(map[OnConflict]Result{"": Conflict, Skip: Skipped, Replace: Replaced}[p.OnConflict], format, args...)
	if step.Result == Replaced {
		step.Why = append(step.Why, step.entry.Converted...)
	}
}

func (p *Plan) warnOfGaps() {
	for _, step := range p.where((*Step).holds) {
		for _, id := range snapshot.Needs(step.entry.Object) {
			switch needed := p.byID[id]; {
			case p.existing[id] != nil, needed != nil && (needed.holds() || needed.Result == Conflict),
				step.Kind == api.KindFunctionRevision:
			case needed != nil:
				step.Warnings = append(step.Warnings, fmt.Sprintf("it needs %s, which is %s", id, needed.Result))
			default:
				step.Warnings = append(step.Warnings,
					fmt.Sprintf("it needs %s, which neither the dump nor the installation has", id))
			}
		}
	}
}

func (p *Plan) where(test func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *Step) bool { return !test(step) })
}

func (p *Plan) ofKind(kind api.Kind, test func(*Step) bool) []*Step {
	return p.where(func(step *Step) bool { return step.Kind == kind && test(step) })
}

// Count is the number of steps with a result.
func (p *Plan) Count(result Result) int {
	return len(p.where(func(step *Step) bool { return step.Result == result }))
}

// Functions lists those that are, or will be, as the dump has them.
func (p *Plan) Functions() (functions []snapshot.ID) {
	for _, step := range p.ofKind(api.KindFunction, (*Step).holds) {
		functions = append(functions, step.ID)
	}
	return functions
}

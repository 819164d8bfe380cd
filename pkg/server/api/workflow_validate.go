package api

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ohler55/ojg/jp"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ParsePath reads one of a workflow's paths, such as "$.order.items[0]".
func ParsePath(text string) (jp.Expr, error) {
	if !strings.HasPrefix(text, "$") {
		return nil, errors.New(`a path starts with "$", as in "$.order.id"`)
	}
	return jp.ParseString(text)
}

func (w *Workflow) validate(path *field.Path) field.ErrorList {
	spec := &w.Spec
	problems := slices.Concat(
		spec.Graph().validate(path, false),
		spec.DefaultRetry.validate(path.Child("defaultRetry")),
		spec.Timeout.validate(path.Child("timeout")))
	if kept, at := spec.HistoryRetention, path.Child("historyRetention"); kept != nil {
		problems = slices.Concat(problems,
			validateCount(at.Child("maxCount"), kept.MaxCount), kept.MaxAge.validate(at.Child("maxAge")))
	}
	return problems
}

func (b WorkflowBranch) validate(path *field.Path, nested bool) field.ErrorList {
	limit := MaxWorkflowStates
	if nested {
		limit = MaxBranchStates
	}
	if count := len(b.States); count == 0 || count > limit {
		return check(false, path.Child("states"), count, fmt.Sprintf("must have from 1 to %d states", limit))
	}
	names := slices.Sorted(maps.Keys(b.States))
	target := func(at *field.Path, name string) field.ErrorList {
		return check(slices.Contains(names, name), at, name, "must be one of the states "+strings.Join(names, ", "))
	}
	var problems field.ErrorList
	broken := target(path.Child("startAt"), b.StartAt)
	for _, name := range names {
		at, state := path.Child("states", name), b.States[name]
		problems = slices.Concat(problems, validateWord(at, name), state.validate(at, nested))
		for _, transition := range state.Transitions() {
			broken = append(broken, target(at.Child(transition.Field), transition.To)...)
		}
	}
	if len(broken) > 0 { // One misspelt target would make all that follows it unreachable.
		return append(problems, broken...)
	}
	reachable, ends := b.Reachable(), false
	for _, name := range names {
		state, reached := b.States[name], slices.Contains(reachable, name)
		ends = ends || reached && (state.End || len(state.Transitions()) == 0)
		problems = append(problems, check(reached, path.Child("states", name), field.OmitValueType{},
			fmt.Sprintf("no way leads here from %q", b.StartAt))...)
	}
	return append(problems, check(ends, path.Child("startAt"), b.StartAt,
		"no way leads from here to an end: a Succeed, a Fail, or a state with `end: true`")...)
}

// fields names those that a state may have beside its type.
func (s *WorkflowState) fields() string {
	const flow = "catch, inputPath, resultPath, outputPath, next, end"
	switch {
	case s.Type == StateTask:
		return "function, timeout, retry, " + flow
	case s.Type == StateChoice:
		return "choices, default"
	case s.Type == StateParallel:
		return "branches, maxConcurrency, " + flow
	case s.Type == StateMap:
		return "itemsPath, branches, maxConcurrency, " + flow
	case s.Type == StateWait && s.Event != "":
		return "event, duration, catch, resultPath, outputPath, next, end"
	case s.Type == StateWait:
		return "duration, event, next, end"
	}
	return ""
}

func (s *WorkflowState) validate(path *field.Path, nested bool) (problems field.ErrorList) {
	types := []StateType{StateTask, StateChoice, StateParallel, StateMap, StateWait, StateSucceed, StateFail}
	if !slices.Contains(types, s.Type) {
		return field.ErrorList{field.NotSupported(path.Child("type"), string(s.Type), types)}
	}
	allowed := strings.Split(s.fields(), ", ")
	for _, name := range setFields(s) {
		if name != "type" && !slices.Contains(allowed, name) {
			problems = append(problems, field.Forbidden(path.Child(name),
				strings.TrimSuffix(fmt.Sprintf("a %s state takes only type, %s", s.Type, s.fields()), ", ")))
		}
	}
	return slices.Concat(problems,
		check(!slices.Contains(allowed, "next") || s.End == (s.Next == ""), path, field.OmitValueType{},
			"give exactly one of `next: STATE` and `end: true`"),
		s.validateForType(path, nested), s.validateCatches(path.Child("catch")), s.Retry.validate(path.Child("retry")),
		s.Timeout.validate(path.Child("timeout")), s.Duration.validate(path.Child("duration")),
		validatePath(path.Child("inputPath"), s.InputPath), validatePath(path.Child("resultPath"), s.ResultPath),
		validatePath(path.Child("outputPath"), s.OutputPath), validatePath(path.Child("itemsPath"), s.ItemsPath),
		validateCount(path.Child("maxConcurrency"), s.MaxConcurrency))
}

func (s *WorkflowState) validateForType(path *field.Path, nested bool) (problems field.ErrorList) {
	switch s.Type {
	case StateTask:
		at := path.Child("function")
		if s.Function == nil {
			return require(false, at, "as in `function: {name: charge}`")
		}
		plain := reflect.DeepEqual(*s.Function, FunctionReference{Type: ReferenceByName, Name: s.Function.Name})
		return append(validateName(at.Child("name"), s.Function.Name), check(plain, at, field.OmitValueType{},
			"a task names one function and nothing more; a run keeps the revisions that it began with")...)
	case StateChoice:
		for i, rule := range s.Choices {
			problems = append(problems, rule.validate(path.Child("choices").Index(i))...)
		}
		return append(problems, require(len(s.Choices) > 0, path.Child("choices"), "give one rule or more")...)
	case StateWait:
		if s.Event != "" {
			problems = validateWord(path.Child("event"), s.Event)
		}
		return append(problems, require(s.Duration != "", path.Child("duration"), `how long to wait, as in "24h"`)...)
	case StateParallel, StateMap:
		if nested {
			return check(false, path.Child("type"), s.Type, "a branch cannot hold a Parallel or a Map")
		}
		at, count := path.Child("branches"), len(s.Branches)
		for i, branch := range s.Branches {
			problems = append(problems, branch.validate(at.Index(i), true)...)
		}
		if s.Type == StateMap {
			return slices.Concat(problems, check(count == 1, at, count, "a Map has exactly one branch"),
				require(s.ItemsPath != "", path.Child("itemsPath"), `the path of an array, as in "$.items"`))
		}
		return append(problems, check(count >= 1 && count <= MaxBranches, at, count,
			fmt.Sprintf("must have from 1 to %d branches", MaxBranches))...)
	}
	return nil
}

func (s *WorkflowState) validateCatches(path *field.Path) (problems field.ErrorList) {
	seen := map[string]bool{}
	for i, catch := range s.Catch {
		at := path.Index(i)
		problems = slices.Concat(problems,
			require(catch.ErrorType != "", at.Child("errorType"), ErrorAll+" matches every error"),
			check(!seen[catch.ErrorType], at.Child("errorType"), catch.ErrorType, "an earlier catch has this type"),
			validateErrorType(at.Child("errorType"), catch.ErrorType),
			validatePath(at.Child("resultPath"), catch.ResultPath))
		seen[catch.ErrorType] = true
	}
	return problems
}

// validateErrorType refuses a misspelt type of the engine's, and one of Step Functions. Neither would catch anything.
func validateErrorType(path *field.Path, errorType string) field.ErrorList {
	own := []string{
		ErrorAll, ErrorFunction, ErrorTimeout, ErrorPermanent, ErrorInvalidPath, ErrorNoChoiceMatched, ErrorBranchFailed,
		ErrorFailed,
	}
	reserved := strings.HasPrefix(strings.ToLower(errorType), "fission.") || strings.HasPrefix(errorType, "States.")
	return check(!reserved || slices.Contains(own, errorType), path, errorType,
		"must be a type of your functions, or one of "+strings.Join(own, ", "))
}

func (r *ChoiceRule) validate(path *field.Path) (problems field.ErrorList) {
	forms := 0
	for _, used := range []bool{r.Comparison != Comparison{}, len(r.And) > 0, len(r.Or) > 0, r.Not != nil} {
		if used {
			forms++
		}
	}
	switch {
	case forms != 1:
		return check(false, path, field.OmitValueType{}, "a rule is one comparison, or one of `and`, `or` and `not`")
	case r.Not != nil:
		return r.Not.validate(path.Child("not"))
	case r.Comparison != Comparison{}:
		return r.Comparison.validate(path)
	}
	for i, comparison := range r.And {
		problems = append(problems, comparison.validate(path.Child("and").Index(i))...)
	}
	for i, comparison := range r.Or {
		problems = append(problems, comparison.validate(path.Child("or").Index(i))...)
	}
	return problems
}

func (c *Comparison) validate(path *field.Path) field.ErrorList {
	if c.Variable == "" {
		return require(false, path.Child("variable"), `a path, as in "$.total"`)
	}
	return append(validatePath(path.Child("variable"), c.Variable), check(len(setFields(c)) == 2, path,
		field.OmitValueType{}, "give exactly one of stringEquals, numericEquals, numericGreaterThan, numericLessThan, "+
			"booleanEquals, isPresent and isNull")...)
}

func (p *RetryPolicy) validate(path *field.Path) field.ErrorList {
	if p == nil {
		return nil
	}
	return slices.Concat(
		check(p.Attempts() >= 1 && p.Attempts() <= MaxStepAttempts, path.Child("maxAttempts"), p.Attempts(),
			fmt.Sprintf("must be from 1 to %d", MaxStepAttempts)),
		p.BackoffBase.validate(path.Child("backoffBase")), p.BackoffCap.validate(path.Child("backoffCap")),
		check(p.BackoffCap.Or(time.Duration(1<<63-1)) >= p.BackoffBase.Or(0), path.Child("backoffCap"), p.BackoffCap,
			"must not be below backoffBase"))
}

func (d Duration) validate(path *field.Path) field.ErrorList {
	return check(d == "" || d.Or(0) > 0 && d.Or(0) <= MaxWorkflowDuration, path, string(d),
		`must be a duration above 0 and of at most ten years, as in "30s", "1h30m" or "7d"`)
}

func validatePath(path *field.Path, text string) field.ErrorList {
	if _, err := ParsePath(text); text != "" && err != nil {
		return check(false, path, text, err.Error())
	}
	return nil
}

// validateWord checks the name of a state or of an event.
func validateWord(path *field.Path, name string) field.ErrorList {
	return check(len(name) <= 64 && madeOf(name, "-_"), path, name, `use from 1 to 64 letters, digits, "-" and "_"`)
}

// madeOf reports whether text is one or more ASCII letters, digits and marks.
func madeOf(text, marks string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func require(given bool, path *field.Path, advice string) field.ErrorList {
	if given {
		return nil
	}
	return field.ErrorList{field.Required(path, advice)}
}

// setFields lists the JSON names of the fields that are set in the struct which pointer leads to.
func setFields(pointer any) (names []string) {
	for declared, value := range reflect.ValueOf(pointer).Elem().Fields() {
		if name, _, _ := strings.Cut(declared.Tag.Get("json"), ","); !value.IsZero() {
			names = append(names, name)
		}
	}
	return names
}

// Package flow shows workflows and their runs: as steps, as a diagram, and as text.
package flow

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/pkg/server/api"
)

// way leads out of a state, under a condition if it has one. To is "" for the end.
type way struct{ to, when string }

func ways(state *api.WorkflowState) (all []way) {
	for _, rule := range state.Choices {
		all = append(all, way{rule.Next, ruleText(&rule)})
	}
	switch {
	case state.Default != "":
		all = append(all, way{state.Default, "otherwise"})
	case state.Event != "":
		all = append(all, way{state.Next, "event " + state.Event})
	case state.Type == api.StateWait:
		all = append(all, way{state.Next, "after " + string(state.Duration)})
	case state.Type != api.StateChoice:
		all = append(all, way{state.Next, ""})
	}
	for _, catch := range state.Catch {
		all = append(all, way{catch.Next, "on " + catch.ErrorType})
	}
	return all
}

func ruleText(rule *api.ChoiceRule) string {
	join := func(comparisons []api.Comparison, word string) string {
		var parts []string
		for _, comparison := range comparisons {
			parts = append(parts, comparisonText(comparison))
		}
		return strings.Join(parts, word)
	}
	switch {
	case rule.Not != nil:
		return "not " + comparisonText(*rule.Not)
	case len(rule.And)+len(rule.Or) > 0:
		return join(rule.And, " and ") + join(rule.Or, " or ")
	}
	return comparisonText(rule.Comparison)
}

func comparisonText(c api.Comparison) string {
	number := func(sign string, value *resource.Quantity) string {
		return fmt.Sprintf("%s %s %.12g", c.Variable, sign, value.AsApproximateFloat64())
	}
	is := func(yes bool, what string) string {
		if yes {
			return c.Variable + " is " + what
		}
		return c.Variable + " is not " + what
	}
	switch {
	case c.StringEquals != nil:
		return c.Variable + " = '" + *c.StringEquals + "'"
	case c.NumericEquals != nil:
		return number("=", c.NumericEquals)
	case c.NumericGreaterThan != nil:
		return number("above", c.NumericGreaterThan)
	case c.NumericLessThan != nil:
		return number("below", c.NumericLessThan)
	case c.BooleanEquals != nil:
		return is(true, fmt.Sprint(*c.BooleanEquals))
	case c.IsPresent != nil:
		return is(*c.IsPresent, "present")
	}
	return is(c.IsNull == nil || *c.IsNull, "null")
}

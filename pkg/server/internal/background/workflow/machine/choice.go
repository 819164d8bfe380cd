package machine

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
)

// choose returns the next state of a Choice, or "".
func choose(state api.WorkflowState, doc json.RawMessage) string {
	yes := func(c api.Comparison) bool { return holds(c, doc) }
	no := func(c api.Comparison) bool { return !holds(c, doc) }
	for _, rule := range state.Choices {
		var taken bool
		switch {
		case len(rule.And) > 0:
			taken = !slices.ContainsFunc(rule.And, no)
		case len(rule.Or) > 0:
			taken = slices.ContainsFunc(rule.Or, yes)
		case rule.Not != nil:
			taken = no(*rule.Not)
		default:
			taken = yes(rule.Comparison)
		}
		if taken {
			return rule.Next
		}
	}
	return state.Default
}

func holds(c api.Comparison, doc json.RawMessage) bool {
	value, found := document.Read(doc, c.Variable)
	switch {
	case c.IsPresent != nil:
		return found == *c.IsPresent
	case c.IsNull != nil:
		return (found && string(value) == "null") == *c.IsNull
	case c.BooleanEquals != nil:
		return string(value) == strconv.FormatBool(*c.BooleanEquals)
	case c.StringEquals != nil:
		var text string
		return value[0] == '"' && json.Unmarshal(value, &text) == nil && text == *c.StringEquals
	case c.NumericLessThan != nil:
		return compares(value, *c.NumericLessThan, -1)
	case c.NumericGreaterThan != nil:
		return compares(value, *c.NumericGreaterThan, 1)
	}
	return compares(value, *c.NumericEquals, 0)
}

// compares is exact to 150 digits. It is false for a value that is no number.
func compares(value json.RawMessage, to resource.Quantity, want int) bool {
	const bits = 512
	a, _, errA := big.ParseFloat(string(value), 10, bits, big.ToNearestEven)
	b, _, errB := big.ParseFloat(to.AsDec().String(), 10, bits, big.ToNearestEven)
	return errA == nil && errB == nil && a.Cmp(b) == want
}

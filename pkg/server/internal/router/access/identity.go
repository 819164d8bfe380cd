package access

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// identity is what a valid token says of its bearer.
type identity struct {
	caller  string
	expires time.Time
	claims  map[string]any
}

func (i *identity) text(claim string) string {
	text, _ := i.claims[claim].(string)
	return text
}

// isFor allows for Amazon Cognito, whose access tokens name their client and no audience.
func (i *identity) isFor(audience string) bool {
	if i.claims["aud"] == nil && i.text("token_use") == "access" {
		return i.text("client_id") == audience
	}
	return slices.Contains(texts(i.claims["aud"]), audience)
}

// check refuses a bearer who is not among those that a route names.
func (i *identity) check(wanted *table.Access) *Refusal {
	if len(wanted.Subjects) > 0 && !matchesAny(wanted.Subjects, i.caller) {
		return unauthorized("this route does not admit the token's subject")
	}
	for claim, patterns := range wanted.Claims {
		if !slices.ContainsFunc(i.values(claim), func(value string) bool { return matchesAny(patterns, value) }) {
			return unauthorized("the token lacks a claim that this route needs")
		}
	}
	return nil
}

func (i *identity) values(claim string) []string {
	values := texts(i.claims[claim])
	switch claim {
	case "scope", "scp":
		return strings.Fields(strings.Join(values, " "))
	case "email":
		if slices.Contains(texts(i.claims["email_verified"]), "false") { // Anybody may have typed it.
			return nil
		}
	}
	return values
}

// texts writes a claim's value, or each value of its list, as text.
func texts(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case bool:
		return []string{strconv.FormatBool(value)}
	case float64:
		return []string{strconv.FormatFloat(value, 'f', -1, 64)}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	}
	return all
}

func matchesAny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		start, open := strings.CutSuffix(pattern, "*")
		return value == pattern || open && strings.HasPrefix(value, start)
	})
}

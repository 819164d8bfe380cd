package support

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

const redacted = "(redacted)"

// secrets are the values that must not appear anywhere in a report.
type secrets struct{ values []string }

// add also notes a value's lines, and the forms that it takes in JSON and URLs. Blanking one as short as "true"
// would make the report unreadable.
func (s *secrets) add(value string) {
	const shortest = 6
	for _, part := range append(strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' }), value) {
		if len(part) >= shortest {
			quoted, _ := json.Marshal(part)
			s.values = append(s.values, part, string(quoted[1:len(quoted)-1]), strings.Trim(strconv.Quote(part), `"`),
				url.QueryEscape(part), base64.StdEncoding.EncodeToString([]byte(part)))
		}
	}
}

// addData reads each Secret, since a list has no values.
func (s *secrets) addData(ctx context.Context, client *api.Client, listed []api.Object) error {
	for _, obj := range listed {
		switch obj := obj.(type) {
		case *corev1.ConfigMap:
			for _, value := range obj.Data {
				s.add(value)
			}
		case *corev1.Secret:
			whole, err := api.Of[*corev1.Secret](client).Get(ctx, obj.Namespace, obj.Name)
			if err != nil {
				return err
			}
			for _, value := range whole.Data {
				s.add(string(value))
			}
		}
	}
	return nil
}

// redact blanks the fields of decoded JSON that hold code or may hold a credential.
// Name is the field that has the value.
func (s *secrets) redact(name string, value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = s.redact(name, value[i])
		}
	case map[string]any:
		// A trigger's spec has metadata too, and no name.
		private := name == "annotations" || name == "metadata" && value["uid"] == nil
		for key := range value {
			value[key] = s.redact(key, value[key])
			if private && !strings.HasPrefix(key, "fission.io/") {
				if text, _ := value[key].(string); strings.Contains(strings.ToLower(key), "password") {
					s.add(text)
				}
				value[key] = redacted
			}
		}
	case string:
		switch name {
		case "value":
			s.add(value)
			return redacted
		case "literal", "buildlog", "command", "args", "buildcmd":
			return redacted
		}
	}
	return value
}

// replacer tries longer values first, so that no part of one is left.
func (s *secrets) replacer() *strings.Replacer {
	slices.SortFunc(s.values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range s.values {
		pairs = append(pairs, value, redacted)
	}
	return strings.NewReplacer(pairs...)
}

// withoutURLCredentials blanks the password and the query of each URL.
func withoutURLCredentials(text string) string {
	text = regexp.MustCompile(`://[^/\s"]*@`).ReplaceAllString(text, "://"+redacted+"@")
	return regexp.MustCompile(`(://[^\s"?]*\?)[^\s"\\]*`).ReplaceAllString(text, "${1}"+redacted)
}

// withoutOutput blanks the fields of a component's log that may quote a function's output.
func withoutOutput(log []byte) []byte {
	return regexp.MustCompile(`(\b(?:cause|detail)(?:=|":))(?:"(?:[^"\\]|\\.)*"|\S+)`).ReplaceAll(log,
		[]byte(`$1"`+redacted+`"`))
}

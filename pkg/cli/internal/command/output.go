package command

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Format is the value of -o. It is "" if the flag was not given.
type Format string

// The values of Format.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
)

// OutputFlag adds -o to a command that reads.
func OutputFlag(cmd *cobra.Command, format *Format) {
	Choice(cmd, format, "output", "o", "Output format", JSON, YAML, Wide)
}

// Structured reports whether the format is one for Encode.
func (f Format) Structured() bool { return f == JSON || f == YAML }

// Encode prints a value as JSON or YAML.
func (f Format) Encode(streams *term.Streams, value any) error {
	var text strings.Builder
	if f == YAML {
		document, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		text.Write(document)
	} else {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return streams.Copy(strings.NewReader(text.String()))
}

// Column is one column of a table of Ts.
type Column[T any] struct {
	Header string
	Value  func(T) string
	Shown  Shown
}

// Shown says which tables have a column. With -o wide they have all.
type Shown int

// The values of Shown.
const (
	Always Shown = iota
	// InPipes is for a column that scripts count on, but that would crowd a terminal.
	InPipes
	WhenWide
)

// Print prints items as a table or, in a structured format, as an array.
func Print[T any](streams *term.Streams, format Format, columns []Column[T], items []T) error {
	if format.Structured() {
		return format.Encode(streams, append([]T{}, items...))
	}
	var header []string
	rows := make([][]string, len(items))
	for _, column := range columns {
		if format != Wide && (column.Shown == WhenWide || column.Shown == InPipes && streams.OutTerminal) {
			continue
		}
		header = append(header, column.Header)
		for i, item := range items {
			rows[i] = append(rows[i], column.Value(item))
		}
	}
	streams.Table(header, rows)
	return nil
}

// NameColumn is the NAME of any kind.
func NameColumn[T api.Object]() Column[T] {
	return Column[T]{Header: "NAME", Value: func(obj T) string { return obj.GetName() }}
}

// NamespaceColumn is the NAMESPACE of any kind.
func NamespaceColumn[T api.Object]() Column[T] {
	return Column[T]{Header: "NAMESPACE", Value: func(obj T) string { return obj.GetNamespace() }}
}

// StatusColumn is "Ready", or the reason why not. It is empty until the server has looked.
func StatusColumn[T api.Object]() Column[T] {
	return Column[T]{Header: "STATUS", Value: func(obj T) string { return State(obj) }}
}

// State is what StatusColumn shows.
func State(obj api.Object) string {
	if problem := Problem(obj); problem != nil {
		return problem.Reason
	}
	if meta.IsStatusConditionTrue(api.StatusOf(obj).Conditions, api.ConditionReady) {
		return api.ConditionReady
	}
	return ""
}

// Problem is the condition that says what is wrong with an object of a fission.io kind, or nil.
func Problem(obj api.Object) *metav1.Condition {
	for _, name := range []string{api.ConditionReady, api.ConditionAccepted} {
		if condition := meta.FindStatusCondition(api.StatusOf(obj).Conditions, name); condition != nil && condition.Status != metav1.ConditionTrue {
			return condition
		}
	}
	return nil
}

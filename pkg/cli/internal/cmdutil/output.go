package cmdutil

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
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

// Print prints items as a table or, in a structured format, as an array.
func Print[T any](streams *term.Streams, format Format, columns []view.Column[T], items []T) error {
	if format.Structured() {
		return format.Encode(streams, append([]T{}, items...))
	}
	var header []string
	rows := make([][]string, len(items))
	for _, column := range columns {
		if format != Wide && (column.Shown == view.WhenWide || column.Shown == view.InPipes && streams.OutTerminal) {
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

package cmdflags

import (
	"errors"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// telemetryFlags adds the flags for OpenTelemetry. What it returns changes the remembered variables: this shell's
// OTEL_ variables replace them if those name an endpoint, and the flags win over both.
func telemetryFlags(flags *pflag.FlagSet) func(remembered *string) {
	const endpointVariable = "OTEL_EXPORTER_OTLP_ENDPOINT"
	var endpoint string
	flags.Func("otlp-endpoint", "Send traces to the OpenTelemetry collector at this `URL`, such as http://collector:4318",
		func(text string) error {
			if address, err := url.Parse(text); text != "" &&
				(err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
				return errors.New("write a URL such as http://collector.example.com:4318")
			}
			endpoint = text
			return nil
		})
	logs := flags.Bool("otlp-logs", false, "Send functions' logs there too")
	AsSettings(flags, "otlp-endpoint", "otlp-logs")
	return func(remembered *string) {
		variables := otelVariables(os.Environ())
		if !flags.Changed("otlp-endpoint") && variables[endpointVariable]+variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]+
			variables["OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"] == "" {
			variables = otelVariables(strings.Split(*remembered, "\n"))
		}
		if endpoint != "" {
			variables[endpointVariable] = endpoint
		}
		if flags.Changed("otlp-logs") {
			variables["OTEL_LOGS_EXPORTER"] = map[bool]string{true: "otlp", false: "none"}[*logs]
		}
		var lines []string
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			lines = append(lines, name+"="+variables[name])
		}
		*remembered = strings.Join(lines, "\n")
		if flags.Changed("otlp-endpoint") && endpoint == "" {
			*remembered = ""
		}
	}
}

func otelVariables(environ []string) map[string]string {
	variables := map[string]string{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			variables[name] = strings.Join(strings.Fields(value), " ")
		}
	}
	return variables
}

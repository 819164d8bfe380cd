package local

import (
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/server"
)

// turnOff applies an option of that name, and refuses the OTEL_ variables that it adds and that would have no effect.
// Those that an earlier release has remembered do not stop an upgrade.
func turnOff(change func(*server.Settings), settings *server.Settings) error {
	remembered := strings.Split(settings.Telemetry, "\n")
	if change != nil {
		change(settings)
	}
	for variable := range strings.SplitSeq(settings.Telemetry, "\n") {
		name, value, _ := strings.Cut(variable, "=")
		if advice := unsupportedTelemetry(name, value); advice != "" && !slices.Contains(remembered, variable) {
			return fmt.Errorf("this shell's %s cannot be honoured\n%s", name, advice)
		}
	}
	return nil
}

func unsupportedTelemetry(name, value string) (advice string) {
	value = strings.ToLower(value)
	switch {
	case value == "" || !strings.HasPrefix(name, "OTEL_EXPORTER_OTLP_") || strings.Contains(name, "_METRICS_"):
	case strings.HasSuffix(name, "_PROTOCOL") && value != "grpc" && value != "http/protobuf":
		return "Set it to http/protobuf or grpc, or unset it"
	case strings.HasSuffix(name, "_COMPRESSION") && value != "gzip" && value != "none":
		return "Set it to gzip or none, or unset it"
	case strings.HasSuffix(name, "_CERTIFICATE"), strings.HasSuffix(name, "_CLIENT_KEY"):
		return "Unset it, and export through a collector of your own that has the certificates"
	}
	return ""
}

package local

import (
	"strings"
	"testing"

	"fission.local/fission/pkg/server"
)

func TestTelemetryVariablesWithNoEffectAreRefused(t *testing.T) {
	for variable, refused := range map[string]bool{
		"PROTOCOL=grpc": false, "PROTOCOL=HTTP/protobuf": false, "PROTOCOL=": false, "METRICS_PROTOCOL=http/json": false,
		"PROTOCOL=http/json": true, "TRACES_PROTOCOL=http/json": true, "COMPRESSION=gzip": false, "COMPRESSION=zstd": true,
		"CERTIFICATE=ca.pem": true, "LOGS_CLIENT_CERTIFICATE=c.pem": true, "CLIENT_KEY=k.pem": true,
	} {
		variable = "OTEL_EXPORTER_OTLP_" + variable
		name, _, _ := strings.Cut(variable, "=")
		set, settings := func(s *server.Settings) { s.Telemetry = variable }, server.Settings{}
		if err := turnOff(set, &settings); (err != nil) != refused || refused && !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", variable, err)
		}
		if err := turnOff(set, &settings); err != nil {
			t.Errorf("%s stops an upgrade although it was remembered: %v", variable, err)
		}
	}
}

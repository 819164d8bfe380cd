package view

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Inspection tells one call's story, as labels with their texts. A text may be empty.
func Inspection(found api.Inspection) [][2]string {
	parts := [][2]string{{"Request", found.ID + ", of which no record was kept"}}
	if r := found.Request; r != nil {
		function := r.Function
		if r.Revision > 0 && !strings.Contains(function, "@") {
			function += fmt.Sprint(", revision ", r.Revision)
		}
		parts = [][2]string{
			{"Request", fmt.Sprintf("%s, at %s", r.ID, r.Time.UTC().Format(TimeLayout))},
			{"Call", r.Method + " " + r.Path},
			{"From", source(*r)},
			{"Caused by", r.Parent},
			{"Function", function + ", in namespace " + r.Namespace},
			{"Instance", r.Pod},
			{"Time", timing(*r)},
			{"Status", strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status)))},
			{"Cause", r.Cause},
			{"Trace", r.TraceID},
		}
	}
	var log, led strings.Builder
	for _, line := range found.Logs {
		fmt.Fprintf(&log, "%s %s\n", line.Time.UTC().Format("15:04:05.000"), line.Text)
	}
	writeCalls(&led, found.LedTo, found.ID, "")
	return append(parts, [2]string{"Log", log.String()}, [2]string{"Led to", led.String()})
}

// TimeLayout is for times in UTC, to the millisecond.
const TimeLayout = "2006-01-02T15:04:05.000Z"

func source(r api.Request) string {
	var words []string
	for _, part := range [][2]string{
		{"route ", r.Route}, {"caller ", r.Caller}, {"a message on topic ", r.Topic}, {"timer ", r.Timer},
		{"asynchronous call ", r.CallID}, {"workflow run ", r.Run}, {"state ", r.State},
	} {
		if part[1] != "" {
			words = append(words, part[0]+part[1])
		}
	}
	return cmp.Or(strings.Join(words, ", "), "a direct call")
}

func timing(r api.Request) string {
	text := Latency(r.Seconds)
	for _, part := range []struct {
		doing   string
		seconds float64
	}{{"waiting", r.WaitingSeconds}, {"starting", r.StartingSeconds}, {"running", r.RunningSeconds}} {
		if part.seconds > 0 {
			text += ", " + Latency(part.seconds) + " " + part.doing
		}
	}
	return text
}

func writeCalls(to *strings.Builder, calls []api.Request, parent, indent string) {
	for _, r := range calls {
		if r.Parent == parent && len(indent) < 2*len(calls) {
			fmt.Fprintf(to, "%s%s %s got %d in %s (%s)\n", indent, r.ID, r.Function, r.Status, Latency(r.Seconds), source(r))
			writeCalls(to, calls, r.ID, indent+"  ")
		}
	}
}

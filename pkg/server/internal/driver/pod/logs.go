package pod

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// A longer line of a container is logged in pieces.
	maxLineBytes = 16 << 10
	// logLinger is how long a container's log is still read after its instance has ended.
	logLinger = 3 * time.Second
	// logDelay is how long a line may take to get from a container into its log.
	logDelay = 200 * time.Millisecond
	// batchPause is how long lines gather after some have been delivered.
	batchPause = 100 * time.Millisecond
)

// logReader passes on functions' output, from agents and from the Kubernetes log API.
type logReader struct {
	client  *kube.Client
	deliver driver.Logs
}

// followAgent passes on what the functions of a built-in runtime write, until the
// agent's stream breaks. The next connection begins again with all that the agent still has.
func (r logReader) followAgent(ctx context.Context, agent web.Peer) {
	body, err := agent.Open(ctx, http.MethodGet, podagent.OutputPath, nil)
	if err != nil {
		return
	}
	defer body.Close()
	for stream := json.NewDecoder(body); ; {
		var lines []api.LogLine
		if stream.Decode(&lines) != nil {
			return
		}
		r.deliver(lines)
	}
}

// containerLog is the output of an image that we do not run ourselves.
type containerLog struct {
	namespace, container string
	// label has all that its lines have in common.
	label api.LogLine
}

func containerLogOf(pod *trackedPod, function driver.Key, uid, instance string) containerLog {
	return containerLog{pod.Namespace, pod.runtimeContainer(), api.LogLine{
		Namespace: function.Namespace, Function: functionName(function), FunctionUID: uid, Pod: pod.Name, Instance: instance,
	}}
}

// followContainer passes on a container's output from a moment on, until its instance has ended.
func (r logReader) followContainer(ctx context.Context, log containerLog, from time.Time, ended <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-ended:
			time.AfterFunc(logLinger, cancel)
		case <-ctx.Done():
		}
	}()
	arrived := make(chan []api.LogLine, 512)
	defer close(arrived)
	go deliverInBatches(arrived, r.deliver)
	for {
		r.read(ctx, log, from, "follow", "true", func(lines []api.LogLine) {
			from = lines[len(lines)-1].Time
			arrived <- lines
		})
		select {
		case <-time.After(2 * time.Second):
		case <-ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

// deliverInBatches spares the controller a call for each line of an image that logs every request.
func deliverInBatches(arrived <-chan []api.LogLine, deliver driver.Logs) {
	for lines := range arrived {
		for range len(arrived) {
			lines = append(lines, <-arrived...)
		}
		deliver(lines)
		time.Sleep(batchPause)
	}
}

// lastOutput passes on, and returns, the end of what a container has written since a moment.
func (r logReader) lastOutput(ctx context.Context, log containerLog, since time.Time) string {
	ctx, cancel := context.WithTimeout(ctx, logLinger)
	defer cancel()
	time.Sleep(logDelay)
	var text strings.Builder
	// The moment is on our clock, and the lines' times are on their node's.
	r.read(ctx, log, since.Add(-time.Second), "tailLines", "40", func(lines []api.LogLine) {
		r.deliver(lines)
		for _, line := range lines {
			text.WriteString(line.Text + "\n")
		}
	})
	return text.String()
}

// read delivers the lines after a moment, as far as Kubernetes gives them.
func (r logReader) read(ctx context.Context, log containerLog, after time.Time, option, value string, to driver.Logs) {
	request := r.client.Pods().Request(http.MethodGet, log.namespace, log.label.Pod).SubResource("log").
		Param("container", log.container).Param("timestamps", "true").Param(option, value)
	if !after.IsZero() {
		request.Param("sinceTime", after.UTC().Format(time.RFC3339))
	}
	if body, err := request.Stream(ctx); err == nil {
		defer body.Close()
		parseLog(body, log.label, after, to)
	}
}

// parseLog reads lines that each begin with their time. It makes the times increase, in the same
// way at each reading, since those of stdout and stderr can be equal or out of order.
func parseLog(from io.Reader, label api.LogLine, after time.Time, deliver func([]api.LogLine)) {
	reader := bufio.NewReaderSize(from, maxLineBytes)
	var lines []api.LogLine
	for continued := false; ; {
		piece, more, err := reader.ReadLine()
		if err != nil {
			return
		}
		text, moment := string(piece), time.Time{}
		if !continued {
			stamp, rest, _ := strings.Cut(text, " ")
			// A line with no time is the kubelet's own complaint, which is worth showing too.
			if moment, err = time.Parse(time.RFC3339Nano, stamp); err == nil {
				text = rest
			}
		}
		if !moment.After(label.Time) {
			moment = label.Time.Add(time.Nanosecond)
		}
		label.Time, label.Text, continued = moment, strings.ToValidUTF8(text, "\uFFFD"), more
		if moment.After(after) {
			lines = append(lines, label)
		}
		waiting, _ := reader.Peek(reader.Buffered())
		if len(lines) > 0 && (len(lines) == 1000 || bytes.IndexByte(waiting, '\n') < 0) {
			deliver(lines)
			lines = nil
		}
	}
}

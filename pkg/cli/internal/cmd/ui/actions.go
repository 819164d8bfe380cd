package ui

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// actions is what the keys can do to the selected row. Each method blocks, and the model
// runs it as a tea.Cmd.
type actions interface {
	// logs sends lines until ctx ends. Pod may be "".
	logs(ctx context.Context, namespace, function, pod string, lines chan<- string)
	call(ctx context.Context, namespace string, target api.Target) (string, error)
	inspect(ctx context.Context, id string) (string, error)
	describeRun(ctx context.Context, namespace, name string) (*api.WorkflowRun, error)
	rollback(ctx context.Context, namespace, function string) (string, error)
	deletePod(ctx context.Context, namespace, name string) (string, error)
}

type cluster struct{ f *cmdutil.Factory }

func (c cluster) logs(ctx context.Context, namespace, function, pod string, lines chan<- string) {
	for line, err := range invoke.FollowLog(ctx, c.f.Session, namespace, function,
		api.LogOptions{Tail: keptLines, Pod: pod}) {
		if err != nil {
			continue // The header shows that the connection is lost.
		}
		select {
		case lines <- line.Time.Local().Format(time.TimeOnly) + " " + view.LogText(line):
		case <-ctx.Done():
		}
	}
}

func (c cluster) call(ctx context.Context, namespace string, target api.Target) (string, error) {
	const shown = 64 << 10
	client, err := c.f.Client(ctx)
	if err != nil {
		return "", err
	}
	began := time.Now()
	response, err := client.Invoke(ctx, namespace, target, api.Call{})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, shown))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s in %s\n", response.Status, view.Latency(time.Since(began).Seconds()))
	_ = response.Header.WriteSubset(&text, map[string]bool{api.ErrorHeader: true}) // A Builder never fails.
	fmt.Fprintf(&text, "\n%s\n%s", body, api.FailureCause(response))
	return strings.ReplaceAll(text.String(), "\r\n", "\n"), nil
}

func (c cluster) inspect(ctx context.Context, id string) (string, error) {
	client, err := c.f.Client(ctx)
	if err != nil {
		return "", err
	}
	found, err := client.Inspect(ctx, id)
	var text strings.Builder
	for _, part := range view.Inspection(found) {
		if part[1] != "" {
			fmt.Fprintf(&text, "%-12s %s\n", part[0]+":", view.Indented(part[1]))
		}
	}
	return text.String(), err
}

func (c cluster) rollback(ctx context.Context, namespace, function string) (string, error) {
	revision, err := edit.Rollback(ctx, c.f.In(namespace), function, 0)
	return fmt.Sprintf("%s is back at revision %d", function, revision), err
}

func (c cluster) deletePod(ctx context.Context, namespace, name string) (string, error) {
	client, err := c.f.Client(ctx)
	if err != nil {
		return "", err
	}
	return name + " is draining, and will then go", client.DeletePod(ctx, namespace, name)
}

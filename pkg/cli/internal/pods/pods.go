// Package pods prints pods: all of them, or those of a function or an environment.
package pods

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// List prints those of the current namespace's pods that keep accepts. The object whose pods
// they are must exist, so that a misspelt name is not mistaken for one without pods.
func List(ctx context.Context, f *command.Factory, format command.Format, kind api.Kind, name string, keep func(api.Pod) bool) error {
	client, err := f.Client(ctx)
	if err != nil {
		return err
	}
	if _, err := client.Objects(kind).Get(ctx, f.Namespace(), name); err != nil {
		return err
	}
	live, err := client.Live(ctx, f.Namespace())
	if err != nil {
		return err
	}
	pods := slices.DeleteFunc(live.Pods, func(pod api.Pod) bool { return !keep(pod) })
	if err := command.Print(f.IO, format, columns(f), pods); err != nil || format.Structured() {
		return err
	}
	for _, pod := range pods {
		if pod.Message != "" {
			f.IO.Notef("%s: %s", pod.Name, pod.Message)
		}
	}
	return nil
}

// State is a pod's real reason for its state, if it has one.
func State(pod api.Pod) string { return cmp.Or(pod.Reason, string(pod.State)) }

// Purpose is a pod's function, or else its component or its environment.
func Purpose(pod api.Pod) string { return cmp.Or(pod.Function, pod.Component, pod.Environment, "-") }

// Memory is what a pod uses, if that is known.
func Memory(pod api.Pod) string {
	if pod.MemoryBytes == 0 {
		return "-"
	}
	return term.Size(pod.MemoryBytes)
}

// Where is a pod's node, or a process's id.
func Where(pod api.Pod) string {
	if pod.PID != 0 {
		return "pid " + strconv.Itoa(pod.PID)
	}
	return cmp.Or(pod.Node, "-")
}

func columns(f *command.Factory) []command.Column[api.Pod] {
	return []command.Column[api.Pod]{
		{Header: "NAME", Value: func(p api.Pod) string { return p.Name }},
		{Header: "NAMESPACE", Value: func(p api.Pod) string { return p.Namespace }, Shown: command.InPipes},
		{Header: "READY", Value: func(p api.Pod) string {
			if p.State == api.PodRunning {
				return "1/1"
			}
			return "0/1"
		}},
		{Header: "STATUS", Value: State},
		{Header: "IP", Value: func(p api.Pod) string { return cmp.Or(p.IP, "-") }},
		{Header: "EXECUTORTYPE", Value: func(p api.Pod) string { return cmp.Or(string(p.ExecutorType), "-") }},
		{Header: "MANAGED", Value: func(p api.Pod) string { return strconv.FormatBool(p.Role == api.RoleGeneric) }, Shown: command.InPipes},
		{Header: "FUNCTION", Value: func(p api.Pod) string { return cmp.Or(p.Function, "-") }},
		{Header: "STARTED", Value: func(p api.Pod) string { return f.IO.When(p.Created, f.Now()) }},
		{Header: "RESTARTS", Value: func(p api.Pod) string { return strconv.Itoa(p.Restarts) }, Shown: command.WhenWide},
		{Header: "IN_FLIGHT", Value: func(p api.Pod) string { return strconv.Itoa(p.InFlight) }, Shown: command.WhenWide},
		{Header: "MEMORY", Value: Memory, Shown: command.WhenWide},
		{Header: "WHERE", Value: Where, Shown: command.WhenWide},
	}
}

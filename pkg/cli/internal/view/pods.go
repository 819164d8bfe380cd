package view

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// PodColumns are those of "fn pods" and "env pods".
func PodColumns(s *session.Session) []Column[api.Pod] {
	return []Column[api.Pod]{
		{"NAME", func(p api.Pod) string { return p.Name }, Always},
		{"NAMESPACE", func(p api.Pod) string { return p.Namespace }, InPipes},
		{"READY", func(p api.Pod) string {
			if p.State == api.PodRunning {
				return "1/1"
			}
			return "0/1"
		}, Always},
		{"STATUS", PodState, Always},
		{"IP", func(p api.Pod) string { return cmp.Or(p.IP, "-") }, Always},
		{"EXECUTORTYPE", func(p api.Pod) string { return cmp.Or(string(p.ExecutorType), "-") }, Always},
		{"MANAGED", func(p api.Pod) string { return strconv.FormatBool(p.Role == api.RoleGeneric) }, InPipes},
		{"FUNCTION", func(p api.Pod) string { return cmp.Or(p.Function, "-") }, Always},
		{"STARTED", func(p api.Pod) string { return s.IO.When(p.Created, s.Now()) }, Always},
		{"RESTARTS", func(p api.Pod) string { return strconv.Itoa(p.Restarts) }, WhenWide},
		{"IN_FLIGHT", func(p api.Pod) string { return strconv.Itoa(p.InFlight) }, WhenWide},
		{"MEMORY", PodMemory, WhenWide},
		{"WHERE", PodPlace, WhenWide},
		{"PROCESS", func(p api.Pod) string { return cmp.Or(p.Process, "-") }, WhenWide},
	}
}

// PodState is the reason for a pod's state, such as CrashLoopBackOff, or else the state.
func PodState(pod api.Pod) string { return cmp.Or(pod.Reason, string(pod.State)) }

// PodPurpose is a pod's function with its process, or else its component or its environment.
func PodPurpose(pod api.Pod) string {
	if pod.Process != "" {
		return pod.Function + "/" + pod.Process
	}
	return cmp.Or(pod.Function, pod.Component, pod.Environment, "-")
}

// LogText is a line with the name of the worker or the command that has printed it.
func LogText(line api.LogLine) string {
	if line.Process != "" {
		return "[" + line.Process + "] " + line.Text
	}
	return line.Text
}

// Workers lists a function's, one a line.
func Workers(fn *api.Function) string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(fn.Spec.Workers)) {
		rows = append(rows, []string{name, fn.Spec.Workers[name]})
	}
	lines := term.Align(rows)
	if api.PauseOf(fn) != api.NotPaused {
		lines = append(lines, "Paused. Start with: "+api.ResumeCommand(fn))
	}
	return strings.Join(lines, "\n")
}

// PodMemory is what a pod uses, if that is known.
func PodMemory(pod api.Pod) string {
	if pod.MemoryBytes == 0 {
		return "-"
	}
	return term.Size(pod.MemoryBytes)
}

// PodPlace is a pod's node, or a process's id.
func PodPlace(pod api.Pod) string {
	if pod.PID != 0 {
		return "pid " + strconv.Itoa(pod.PID)
	}
	return cmp.Or(pod.Node, "-")
}

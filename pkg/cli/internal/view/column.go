// Package view says how objects appear in tables and messages, so that every command shows them alike.
package view

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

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

// NameColumn is the NAME of any kind.
func NameColumn[T api.Object]() Column[T] {
	return Column[T]{"NAME", func(obj T) string { return obj.GetName() }, Always}
}

// NamespaceColumn is the NAMESPACE of any kind.
func NamespaceColumn[T api.Object]() Column[T] {
	return Column[T]{"NAMESPACE", func(obj T) string { return obj.GetNamespace() }, Always}
}

func statusColumn[T api.Object]() Column[T] {
	return Column[T]{"STATUS", func(obj T) string { return State(obj) }, Always}
}

func resourceColumns[T any](of func(T) *corev1.ResourceRequirements) []Column[T] {
	return []Column[T]{
		{"MINCPU", func(item T) string { return of(item).Requests.Cpu().String() }, InPipes},
		{"MAXCPU", func(item T) string { return of(item).Limits.Cpu().String() }, InPipes},
		{"MINMEMORY", func(item T) string { return of(item).Requests.Memory().String() }, InPipes},
		{"MAXMEMORY", func(item T) string { return of(item).Limits.Memory().String() }, InPipes},
	}
}

// State is "Ready", or the reason why not. It is empty until the server has seen the object.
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
	for _, name := range []string{
		api.ConditionReady, api.ConditionAccepted, api.ConditionUpToDate, api.ConditionCertificate,
	} {
		condition := meta.FindStatusCondition(api.StatusOf(obj).Conditions, name)
		if condition != nil && condition.Status != metav1.ConditionTrue {
			return condition
		}
	}
	return nil
}

// FirstLine shortens a message that may hold a stack trace or a log.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

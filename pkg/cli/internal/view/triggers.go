package view

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// LastError is the header of the column with a trigger's latest failure.
const LastError = "LAST_ERROR"

// QueueColumns are those of "mqt list".
func QueueColumns(s *session.Session) []Column[*api.MessageQueueTrigger] {
	type queue = *api.MessageQueueTrigger
	return slices.Concat([]Column[queue]{
		NameColumn[queue](),
		functionColumn[queue](),
		{"MESSAGE_QUEUE_TYPE", func(q queue) string { return q.Spec.MessageQueueType }, InPipes},
		{"TOPIC", func(q queue) string { return q.Spec.Topic }, Always},
		{"RESPONSE_TOPIC", func(q queue) string { return q.Spec.ResponseTopic }, Always},
		{"ERROR_TOPIC", func(q queue) string { return q.Spec.ErrorTopic }, Always},
		{"MAX_RETRIES", func(q queue) string { return cmp.Or(q.Spec.RetryFor, strconv.Itoa(q.Spec.MaxRetries)) }, InPipes},
		{"PUB_MSG_CONTENT_TYPE", func(q queue) string { return q.Spec.ContentType }, InPipes},
		NamespaceColumn[queue](),
	}, runColumns[queue](s), []Column[queue]{
		{"BACKLOG", func(q queue) string { return strconv.FormatInt(q.Status.Backlog, 10) }, Always},
		{"FAILURES", func(q queue) string { return strconv.FormatInt(q.Status.Failures, 10) }, Always},
		{"LAST_LOSS", func(q queue) string { return q.Status.LastLoss }, WhenWide},
	})
}

// TimerColumns are those of "timer list".
func TimerColumns(s *session.Session) []Column[*api.TimeTrigger] {
	type timer = *api.TimeTrigger
	ofRequest := func(t timer, value string) string {
		if t.Spec.Command != "" { // It sends none.
			return "-"
		}
		return value
	}
	scheduled := func(value func(*api.Schedule) string) func(timer) string {
		return func(t timer) string {
			if schedule, err := t.Spec.Schedule(t.CreationTimestamp.Time); err == nil {
				return value(schedule)
			}
			return ""
		}
	}
	return slices.Concat([]Column[timer]{
		NameColumn[timer](),
		{"CRON", func(t timer) string { return t.Spec.Cron }, Always},
		functionColumn[timer](),
		{"METHOD", func(t timer) string { return ofRequest(t, cmp.Or(t.Spec.Method, http.MethodPost)) }, InPipes},
		{"SUBPATH", func(t timer) string { return ofRequest(t, cmp.Or(t.Spec.Subpath, "/")) }, InPipes},
		{"TIME_ZONE", scheduled(func(at *api.Schedule) string { return at.Zone.String() }), Always},
		{"NEXT_RUN", func(t timer) string {
			if api.PauseOf(t) != api.NotPaused {
				return "paused"
			}
			return scheduled(func(at *api.Schedule) string { return at.Next(s.Now()).Format(time.RFC3339) })(t)
		}, InPipes},
		{"SKIPPED", func(t timer) string { return strconv.FormatInt(t.Status.SkippedTicks, 10) }, Always},
	}, runColumns[timer](s), []Column[timer]{
		{"LAST_SKIP", func(t timer) string { return t.Status.LastSkip }, WhenWide},
		{"COMMAND", func(t timer) string { return cmp.Or(t.Spec.Command, "-") }, WhenWide},
	})
}

// WatchColumns are those of "watch list".
func WatchColumns(s *session.Session) []Column[*api.KubernetesWatchTrigger] {
	type watch = *api.KubernetesWatchTrigger
	return append([]Column[watch]{
		NameColumn[watch](),
		{"NAMESPACE", func(w watch) string { return w.Spec.Namespace }, Always},
		{"OBJTYPE", func(w watch) string { return w.Spec.Type }, Always},
		{"LABELS", func(w watch) string { return fmt.Sprint(w.Spec.LabelSelector) }, Always},
		functionColumn[watch](),
	}, runColumns[watch](s)...)
}

// CanaryColumns are those of "canary list".
func CanaryColumns() []Column[*api.CanaryConfig] {
	type canary = *api.CanaryConfig
	return []Column[canary]{
		NameColumn[canary](),
		{"TRIGGER", func(c canary) string { return c.Spec.Trigger }, Always},
		{"FUNCTION-N", func(c canary) string { return c.Spec.NewFunction }, Always},
		{"FUNCTION-N-1", func(c canary) string { return c.Spec.OldFunction }, Always},
		{"WEIGHT-INCREMENT", func(c canary) string { return strconv.Itoa(c.Spec.Step()) }, InPipes},
		{"INTERVAL", func(c canary) string { return cmp.Or(c.Spec.Duration, api.CanaryInterval) }, InPipes},
		{"FAILURE-THRESHOLD", func(c canary) string { return strconv.Itoa(c.Spec.Threshold()) }, InPipes},
		{"FAILURE-TYPE", func(c canary) string { return c.Spec.FailureType }, InPipes},
		{"STATUS", func(c canary) string { return cmp.Or(c.Status.State, api.CanaryPending) }, Always},
		{"MESSAGE", func(c canary) string {
			if ready := meta.FindStatusCondition(c.Status.Conditions, api.ConditionReady); ready != nil {
				return ready.Message
			}
			return ""
		}, Always},
	}
}

func functionColumn[T api.Object]() Column[T] {
	return Column[T]{"FUNCTION_NAME", func(obj T) string { return Functions(*api.FunctionReferenceOf(obj)) }, Always}
}

// runColumns come after Fission's, so that scripts find those where they were.
func runColumns[T api.Object](s *session.Session) []Column[T] {
	return []Column[T]{
		statusColumn[T](),
		{"LAST_RUN", func(obj T) string {
			if last := api.TriggerStatusOf(obj).LastRun; last != nil {
				return s.IO.When(last.Time, s.Now())
			}
			return "never"
		}, Always},
		{LastError, func(obj T) string {
			if problem := Problem(obj); problem != nil {
				return problem.Message
			}
			return api.TriggerStatusOf(obj).LastError
		}, Always},
	}
}

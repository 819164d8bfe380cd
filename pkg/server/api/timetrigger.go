package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// TimeTrigger calls a function on a schedule.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Cron,type=string,JSONPath=`.spec.cron`
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionref.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type TimeTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              TimeTriggerSpec `json:"spec"`
	Status            TriggerStatus   `json:"status,omitzero"`
}

// TimeTriggerSpec is what a user states about a TimeTrigger.
// +kubebuilder:object:generate=true
type TimeTriggerSpec struct {
	// Cron has five fields from the minute, six from the second, or a form such as "@every 30s".
	Cron string `json:"cron"`
	// TimeZone is a name such as "Europe/Paris". Empty means UTC.
	TimeZone          string            `json:"timeZone,omitempty"`
	FunctionReference FunctionReference `json:"functionref"`
	// Method defaults to POST.
	Method string `json:"method,omitempty"`
	// Subpath is the path, and perhaps the query, that the function sees. It defaults to "/".
	Subpath string `json:"subpath,omitempty"`
	// Command is a shell command that each tick runs with the function's code, variables and data, in place of a call.
	Command string `json:"command,omitempty"`
	// SkipMissed drops the ticks that were missed while the server was down. Otherwise the last of them runs, late.
	SkipMissed bool `json:"skipMissed,omitempty"`
}

// Call is the request that each tick makes.
func (t *TimeTrigger) Call() Call {
	return Call{
		Method: cmp.Or(t.Spec.Method, http.MethodPost), Path: t.Spec.Subpath,
		Header: http.Header{"X-Fission-Timer-Name": {t.Name}},
	}
}

func (t *TimeTrigger) status() *Status { return &t.Status.Status }

func (t *TimeTrigger) setDefaults() {
	t.Spec.FunctionReference.setDefaults()
	t.Spec.Method = strings.ToUpper(t.Spec.Method)
	if t.Spec.Subpath != "" && !strings.HasPrefix(t.Spec.Subpath, "/") {
		t.Spec.Subpath = "/" + t.Spec.Subpath
	}
}

func (t *TimeTrigger) validate(path *field.Path) field.ErrorList {
	spec := &t.Spec
	return slices.Concat(
		spec.FunctionReference.validateSingle(path.Child("functionref")),
		spec.validateSchedule(path),
		validateMethod(path.Child("method"), spec.Method),
		validateCommand(path.Child("command"), spec.Command),
		check(spec.Command == "" || spec.Method == "" && spec.Subpath == "", path.Child("command"), field.OmitValueType{},
			"a timer that runs a command makes no call, so it has no method and no subpath"),
		check(spec.Command == "" || spec.FunctionReference.Revision == 0, path.Child("functionref", "revision"),
			spec.FunctionReference.Revision, "a command runs with the revision that serves"),
		check(spec.FunctionReference.Workflow == "" || spec.Command+spec.Method+spec.Subpath == "",
			path.Child("functionref", "workflow"), spec.FunctionReference.Workflow,
			"a timer that starts a workflow has no command, no method and no subpath"),
		check(spec.Subpath == "" || validSubpath(spec.Subpath), path.Child("subpath"), spec.Subpath,
			`must be a URL's path, as in "/reports/daily?full=1"`))
}

func (s *TimeTriggerSpec) validateSchedule(path *field.Path) field.ErrorList {
	if _, err := loadZone(s.TimeZone); err != nil {
		return check(false, path.Child("timeZone"), s.TimeZone, err.Error())
	}
	if _, err := s.Schedule(time.Time{}); err != nil {
		return check(false, path.Child("cron"), s.Cron, err.Error())
	}
	_, zone := s.splitZone()
	return check(s.TimeZone == "" ||
		s.TimeZone == zone, path.Child("timeZone"), s.TimeZone, "the cron line names another zone; give only one")
}

func validSubpath(text string) bool {
	address, err := url.ParseRequestURI(text)
	return err == nil && !strings.ContainsAny(text, " #") && !slices.Contains(strings.Split(address.Path, "/"), "..")
}

package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// FunctionColumns are those of "fn list".
func FunctionColumns() []Column[*api.Function] {
	type fn = *api.Function
	scale := func(f fn) *api.ExecutionStrategy { return &f.Spec.InvokeStrategy.ExecutionStrategy }
	return slices.Concat([]Column[fn]{
		NameColumn[fn](),
		{"ENV", func(f fn) string { return f.Spec.Environment.Name }, Always},
		{"EXECUTORTYPE", func(f fn) string { return string(f.Spec.Executor()) }, Always},
		{"MINSCALE", func(f fn) string { return strconv.Itoa(scale(f).MinScale) }, InPipes},
		{"MAXSCALE", func(f fn) string { return strconv.Itoa(scale(f).MaxScale) }, InPipes},
	}, resourceColumns(func(f fn) *corev1.ResourceRequirements { return &f.Spec.Resources }), []Column[fn]{
		{"SECRETS", func(f fn) string { return Names(f.Spec.Secrets) }, InPipes},
		{"CONFIGMAPS", func(f fn) string { return Names(f.Spec.ConfigMaps) }, InPipes},
		NamespaceColumn[fn](),
		statusColumn[fn](),
		{"SERVING", Serving, Always},
		{"PACKAGE", func(f fn) string { return f.Spec.Package.PackageRef.Name }, WhenWide},
		{"ENTRYPOINT", func(f fn) string { return f.Spec.Package.FunctionName }, WhenWide},
	})
}

// Serving is the revision that a function's requests go to, or "-".
func Serving(fn *api.Function) string {
	if revision := fn.Status.Rollout.ServingRevision; revision > 0 {
		return strconv.Itoa(revision)
	}
	return "-"
}

// Names joins the names of references with commas.
func Names(references []api.Reference) string {
	words := make([]string, len(references))
	for i, reference := range references {
		words[i] = reference.Name
	}
	return strings.Join(words, ",")
}

// EnvironmentColumns are those of "env list".
func EnvironmentColumns() []Column[*api.Environment] {
	type env = *api.Environment
	image := func(e env) string { return cmp.Or(e.Spec.Runtime.Image, "builtin:"+string(e.Spec.Runtime.Builtin)) }
	sharing := func(e env) string { return string(cmp.Or(e.Spec.AllowedFunctionsPerContainer, api.SingleFunction)) }
	return slices.Concat([]Column[env]{
		NameColumn[env](),
		{"IMAGE", image, Always},
		{"BUILDER_IMAGE", func(e env) string { return e.Spec.Builder.Image }, Always},
		{"POOLSIZE", func(e env) string { return strconv.Itoa(e.Spec.GenericInstances()) }, Always},
	}, resourceColumns(func(e env) *corev1.ResourceRequirements { return &e.Spec.Resources }), []Column[env]{
		{"EXTNET", func(e env) string { return strconv.FormatBool(e.Spec.AllowAccessToExternalNetwork) }, InPipes},
		{"GRACETIME", func(e env) string { return strconv.FormatInt(e.Spec.TerminationGracePeriod, 10) }, InPipes},
		NamespaceColumn[env](),
		{"RUNTIME", func(e env) string { return string(e.Spec.Runtime.Builtin) }, WhenWide},
		{"FUNCTIONS_PER_CONTAINER", sharing, WhenWide},
	})
}

// PackageColumns are those of "pkg list".
func PackageColumns() []Column[*api.Package] {
	return []Column[*api.Package]{
		NameColumn[*api.Package](),
		{"BUILD_STATUS", func(p *api.Package) string { return string(p.Status.BuildStatus) }, Always},
		{"ENV", func(p *api.Package) string { return p.Spec.Environment.Name }, Always},
		{"LASTUPDATEDAT", func(p *api.Package) string { return Updated(p).UTC().Format(time.RFC822) }, Always},
		NamespaceColumn[*api.Package](),
	}
}

// Updated is when a package last changed.
func Updated(p *api.Package) time.Time {
	if p.Status.LastUpdateTimestamp.IsZero() {
		return p.CreationTimestamp.Time
	}
	return p.Status.LastUpdateTimestamp.Time
}

// PrintBuild shows a package with the state and the log of its build.
func PrintBuild(streams *term.Streams, p *api.Package) {
	streams.Linef("Name:        %s\nEnvironment: %s\nStatus:      %s\nBuild Logs:",
		p.Name, p.Spec.Environment.Name, p.Status.BuildStatus)
	if p.Status.BuildLog != "" {
		streams.Linef("%s", strings.TrimRight(p.Status.BuildLog, "\n"))
	}
}

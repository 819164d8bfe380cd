package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/processes"
	apps "fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// planDeployed promotes the functions that came from "fission deploy". One that the target has
// gets only the code, how it is started, and the target's values. Any other is copied, with its route.
func (m *promotion) planDeployed(functions []*api.Function) (steps []*plan.Step, _ error) {
	rollout := api.Rollout{Together: true}
	for _, fn := range functions {
		built, _ := m.source[plan.PackageOf(fn)].(*api.Package)
		if built == nil {
			return nil, fmt.Errorf("function %q runs an image, so it has no package to promote\n"+
				"Build it for that stage with: fission deploy --stage %s", fn.Name, m.to.Name)
		}
		environment := m.source[keyIn(m.from, api.KindEnvironment, built.Spec.Environment.Name)]
		if key := keyIn(m.to, api.KindEnvironment, built.Spec.Environment.Name); environment != nil && m.target[key] == nil {
			steps = append(steps, m.counterpart(environment))
			m.target[key] = environment // The next function need not make it again.
		}

		code, function := m.counterpart(built), m.counterpart(fn)
		pkg, promoted := code.Object.(*api.Package), function.Object.(*api.Function)
		if pkg.Annotations[api.OwnerAnnotation] != fn.Name && code.Action == api.Update {
			return nil, fmt.Errorf("%s was not made for function %q, so it is not replaced\n"+
				"If the stage %s is deployed from specs, deploy %s from them too",
				code.Key().Unquoted(), fn.Name, m.to.Name, m.from.Name)
		}
		copyBuild(pkg, built)
		spec := &promoted.Spec
		spec.Environment, spec.Kind, spec.Command = pkg.Spec.Environment, fn.Spec.Kind, fn.Spec.Command
		spec.Package = fn.Spec.Package
		apps.CopyWrites(promoted, fn)
		if spec.State == nil && fn.Spec.State != nil { // The code needs it. The keys are the target's own.
			spec.State = fn.Spec.State
			m.IO.Notef("Keyed state of %s: on, as in %s", fn.Name, m.from.Name)
		}
		m.to.Mark(promoted) // Its marks depend on its writes and its state.
		m.promoteProcesses(promoted, fn, function.Action == api.Create)
		spec.Package.PackageRef = api.PackageRef{Reference: code.Key().Reference()}
		steps = append(steps, code, function)
		if function.Action == api.Create {
			m.localize(promoted)
			steps = append(steps, m.routesOf(fn)...)
		}
		apps.CopyStated(promoted, fn, function.Action == api.Create)
		m.to.SetVariables(spec)
		rollout.Functions = append(rollout.Functions, function.Key().Reference())
	}
	plan.MarkDeploy(steps, 0)
	if len(steps) > 0 {
		steps[0].Rollout = rollout
	}
	return steps, nil
}

// promoteProcesses says what will run in the target that did not, or the reverse, and where the stages will differ.
func (m *promotion) promoteProcesses(promoted, source *api.Function, isNew bool) {
	before, offered := processes.Of(&promoted.Spec), processes.Of(&source.Spec)
	if isNew {
		processes.Copy(promoted, &api.Function{}) // As a copy, it has chosen nothing.
		before = nil
	}
	after := processes.Promote(promoted, source)
	names := maps.Clone(after)
	maps.Copy(names, before)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		title, command := processes.Title(name), cmp.Or(after[name], "none")
		switch {
		case after[name] != offered[name]:
			m.IO.Notef("%s of %s: %s, as a flag has said in %s", title, source.Name, command, m.to.Name)
		case after[name] != before[name]:
			m.IO.Notef("%s of %s: %s", title, source.Name, command)
		}
	}
}

// counterpart is the step that updates the target's object of the same name, or else creates a copy there.
func (m *promotion) counterpart(obj api.Object) *plan.Step {
	existing := m.target[keyIn(m.to, api.KindOf(obj), obj.GetName())]
	if existing != nil {
		m.to.Mark(existing)
		return plan.Updating(existing, "")
	}
	obj = obj.DeepCopyObject().(api.Object)
	meta := obj.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	*meta = metav1.ObjectMeta{
		Namespace: m.to.Namespace, Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations,
	}
	*api.StatusOf(obj) = api.Status{}
	m.to.Mark(obj)
	return plan.Creating(obj, "")
}

// localize makes a copied function read the target's secrets. It leaves out the variables that were
// given to the source by hand, since they may lead to the source's database.
func (m *promotion) localize(fn *api.Function) {
	fn.Spec.EnvFileVersion = ""
	api.SetPause(fn, api.NotPaused) // That the source's workers are paused says nothing of the target's.
	if api.HasWorkers(fn) && m.to.Disposable() {
		api.SetPause(fn, api.PausedInPreview)
	}
	for _, references := range [][]api.Reference{fn.Spec.Secrets, fn.Spec.ConfigMaps} {
		for i := range references {
			references[i].Namespace = fn.Namespace
		}
	}
	if tool := fn.Spec.Tool; tool != nil && tool.ToolName != "" {
		tool.ToolName = ""
		m.IO.Warnf("all stages share the names of tools, so this one is %s; change that with --tool-name", fn.ToolName())
	}
	fn.Spec.Env = slices.DeleteFunc(fn.Spec.Env, func(variable api.EnvVar) bool {
		_, declared := m.to.Values[variable.Name]
		if declared || variable.ValueFrom != nil || apps.IsOwnVariable(variable.Name) {
			return false
		}
		m.IO.Warnf("the variable %s is not promoted; set it with: fission fn update %s -n %s --env-var %[1]s=VALUE",
			variable.Name, fn.Name, fn.Namespace)
		return true
	})
	for _, variable := range fn.Spec.BuildEnv {
		m.IO.Warnf("the build variable %s is not promoted; set it with: fission fn update %s -n %s --build-var %[1]s=VALUE",
			variable.Name, fn.Name, fn.Namespace)
	}
	fn.Spec.BuildEnv = nil
}

// routesOf copies the routes that were made along with a function. That the source is meant to be open says
// nothing of the target.
func (m *promotion) routesOf(fn *api.Function) (steps []*plan.Step) {
	for _, obj := range m.source {
		if route, ok := obj.(*api.HTTPTrigger); ok && route.Annotations[api.OwnerAnnotation] == fn.Name {
			if m.target[keyIn(m.to, api.KindHTTPTrigger, route.Name)] == nil {
				step := m.counterpart(route)
				copied := &step.Object.(*api.HTTPTrigger).Spec
				copied.RouteConfig, copied.TLSSecret = nil, ""
				host := m.to.Host(cmp.Or(specdir.DeploymentOf(fn).Name, fn.Name)) // The parts of a project share one.
				copied.Host, copied.CreateIngress, copied.IngressConfig = host, false, api.IngressConfig{}
				copied.Access.Public = copied.Access.Public && copied.Access.NeedsCredential()
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// protect adds the checks that the promoted functions have elsewhere, and names the triggers that a new one lacks.
func (m *promotion) protect(ctx context.Context, steps []*plan.Step) ([]*plan.Step, error) {
	var routes []*api.HTTPTrigger
	for _, obj := range m.target {
		if route, ok := obj.(*api.HTTPTrigger); ok {
			routes = append(routes, route)
		}
	}
	for _, step := range steps {
		if route, ok := step.Object.(*api.HTTPTrigger); ok {
			routes = append(routes, route)
		}
	}
	checks := &plan.StageChecks{Client: m.client, Stage: m.to, Source: m.from.Namespace}
	for _, step := range steps {
		fn, ok := step.Object.(*api.Function)
		if !ok {
			continue
		}
		guards, err := checks.Protect(ctx, fn, routes, step.Action == api.Create)
		if err != nil {
			return nil, err
		}
		steps = append(steps, guards...)
		if step.Action == api.Create {
			m.warnOfTriggersLeft(fn, steps)
		}
	}
	for _, note := range checks.Notes {
		m.IO.Warnf("%s", note)
	}
	return steps, nil
}

func (m *promotion) warnOfTriggersLeft(fn *api.Function, steps []*plan.Step) {
	var left []string
	for key, obj := range m.source {
		calls := func(link api.Link) bool { return link.Kind == api.KindFunction && link.Name == fn.Name }
		if !slices.ContainsFunc(api.Links(obj), calls) {
			continue
		}
		there := keyIn(m.to, key.Kind, key.Name)
		if m.target[there] == nil && !slices.ContainsFunc(steps, func(step *plan.Step) bool { return step.Key() == there }) {
			left = append(left, fmt.Sprintf("%s %q", key.Kind.Noun(), key.Name))
		}
	}
	if len(left) > 0 {
		slices.Sort(left)
		m.IO.Warnf("not promoted, so create them in namespace %s or state them in specs: %s", m.to.Namespace,
			strings.Join(left, ", "))
	}
}

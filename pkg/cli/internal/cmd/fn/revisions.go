package fn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// triggersOf returns the triggers, of every kind, that call a function.
func triggersOf(ctx context.Context, f *cmdutil.Factory, fn *api.Function) (triggers []api.Object, _ error) {
	client, err := f.Client(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range api.Kinds() {
		if api.FunctionReferenceOf(kind.New()) == nil {
			continue
		}
		calling, err := client.Objects(kind).Using(ctx, fn)
		if err != nil {
			return nil, err
		}
		triggers = append(triggers, calling...)
	}
	return triggers, nil
}

func revisions(f *cmdutil.Factory) *cobra.Command {
	var name string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "revisions NAME",
		Aliases: []string{"history"},
		Short:   "List a function's revisions",
		Long:    "List a function's revisions: the last 10, and any that a trigger pins, as with --function hello@3.",
		Example: "fission fn revisions hello",
		RunE: func(cmd *cobra.Command, _ []string) error {
			fn, all, err := edit.History(cmd.Context(), f.Session, name)
			if err != nil {
				return err
			}
			triggers, err := triggersOf(cmd.Context(), f, fn)
			if err != nil {
				return err
			}
			return cmdutil.Print(f.IO, format, revisionColumns(f, fn, all, triggers), all)
		},
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func revisionColumns(
	f *cmdutil.Factory, fn *api.Function, all []*api.FunctionRevision, triggers []api.Object,
) []view.Column[*api.FunctionRevision] {
	return []view.Column[*api.FunctionRevision]{
		{Header: "REVISION", Value: func(r *api.FunctionRevision) string { return strconv.Itoa(r.Spec.Revision) }},
		{Header: "CREATED", Value: func(r *api.FunctionRevision) string {
			return f.IO.When(r.CreationTimestamp.Time, f.Now())
		}},
		{Header: "CODE", Value: func(r *api.FunctionRevision) string { return codeOf(&r.Spec) }},
		{Header: "CHANGED", Value: func(r *api.FunctionRevision) string {
			if restored := api.OriginOf(r).Restores; restored != 0 {
				return fmt.Sprint("back to ", restored)
			}
			if at := slices.Index(all, r); at > 0 {
				return cmp.Or(strings.Join(differences(&all[at-1].Spec, &r.Spec), ","), "-")
			}
			return "-"
		}},
		{Header: "PINNED_BY", Value: func(r *api.FunctionRevision) string {
			var names []string
			for _, trigger := range triggers {
				if view.Calls(trigger, r.Target().String()) {
					names = append(names, trigger.GetName())
				}
			}
			return strings.Join(names, ",")
		}},
		{Header: "STATE", Value: func(r *api.FunctionRevision) string {
			if r.Spec.Revision == fn.Status.Rollout.ServingRevision {
				return "Serving"
			}
			return r.Annotations[api.FailedAnnotation]
		}, Shown: view.WhenWide},
		{Header: "ENV", Value: func(r *api.FunctionRevision) string {
			return r.Spec.Function.Environment.Name
		}, Shown: view.WhenWide},
		{Header: "ENTRYPOINT", Value: func(r *api.FunctionRevision) string {
			return r.Spec.Function.Package.FunctionName
		}, Shown: view.WhenWide},
		{Header: "BY", Value: func(r *api.FunctionRevision) string { return cmp.Or(api.AuthorOf(r).User, "-") }},
		{Header: "COMMIT", Value: func(r *api.FunctionRevision) string {
			return cmp.Or(view.Commit(api.AuthorOf(r)), "-")
		}},
		{Header: "COMMAND", Value: func(r *api.FunctionRevision) string {
			return cmp.Or(api.AuthorOf(r).Command, "-")
		}, Shown: view.WhenWide},
	}
}

// codeOf is a revision's image, or the start of its code's digest.
func codeOf(revision *api.FunctionRevisionSpec) string {
	if pod := revision.Function.PodSpec; revision.Function.Executor() == api.Container &&
		pod != nil && len(pod.Containers) > 0 {
		return pod.Containers[0].Image
	}
	if image := revision.Package.Deployment.OCI; image != nil {
		return image.Image
	}
	return fmt.Sprintf("%.12s", cmp.Or(revision.Package.Deployment.SHA256(), "unchecked"))
}

func differences(before, after *api.FunctionRevisionSpec) (parts []string) {
	old, latest := partsOf(before), partsOf(after)
	for i, name := range []string{"code", "entrypoint", "environment", "variables", "secrets", "configmaps", "settings"} {
		if !equality.Semantic.DeepEqual(old[i], latest[i]) {
			parts = append(parts, name)
		}
	}
	return parts
}

func partsOf(revision *api.FunctionRevisionSpec) []any {
	spec, rest := &revision.Function, revision.Function.DeepCopy()
	rest.Package, rest.Environment, rest.EnvFileVersion = api.FunctionPackage{}, api.Reference{}, ""
	rest.Env, rest.EnvFrom, rest.Secrets, rest.ConfigMaps = nil, nil, nil, nil
	if rest.PodSpec != nil && len(rest.PodSpec.Containers) > 0 {
		rest.PodSpec.Containers[0].Image = ""
	}
	return []any{codeOf(revision), spec.Package.FunctionName, spec.Environment,
		[]any{spec.Env, spec.EnvFrom, spec.EnvFileVersion}, spec.Secrets, spec.ConfigMaps, rest}
}

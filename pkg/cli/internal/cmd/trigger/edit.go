// Package trigger holds the commands of time, message queue and watch triggers, of topics, and of canaries.
package trigger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/server/api"
)

// editor makes a kind's create and update commands, which share their flags.
type editor[T api.Object] struct {
	// flags adds the flags to a command. What it returns copies those that were given to an object.
	flags    func(cmd *cobra.Command) func(T) error
	required []string
	// initial has what a new object gets where no flag is given.
	initial T
	// created and updated are the lines to print, with %s for the name, where they differ from a trigger's.
	created, updated string
	// check, if set, looks at an object before it goes to the cluster, and show after.
	check func(ctx context.Context, obj T) error
	show  func(obj T) error
}

// allFlags adds --paused to the flags of the kinds that can be paused.
func (e editor[T]) allFlags(cmd *cobra.Command) func(T) error {
	apply := e.flags(cmd)
	if !api.KindOf(e.initial).Pauses() {
		return apply
	}
	paused := cmd.Flags().Bool("paused", false, "Keep the trigger from running; --paused=false starts it")
	return func(obj T) error {
		if *paused {
			api.SetPause(obj, api.PausedByUser)
		} else if cmd.Flags().Changed("paused") {
			api.SetPause(obj, api.NotPaused)
		}
		return apply(obj)
	}
}

func (e editor[T]) create(f *cmdutil.Factory, summary, example string) *cobra.Command {
	var name string
	cmd := &cobra.Command{Use: "create [NAME]", Short: summary, Example: example}
	cmdutil.OptionallyNamed(cmd, &name)
	apply := e.allFlags(cmd)
	cmdutil.Require(cmd, e.required...)
	if cmd.Flags().Lookup("workflow") != nil {
		cmd.MarkFlagsOneRequired("function", "workflow")
	}
	chosen := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, obj := cmd.Context(), e.initial
		obj.SetName(name)
		if err := apply(obj); err != nil {
			return err
		}
		destination, err := chosen(ctx)
		if err == nil && destination.Live() && e.check != nil {
			err = e.check(ctx, obj)
		}
		if err == nil {
			d := edit.Deployer{Session: f.Session, To: destination}
			err = d.CreateTrigger(ctx, obj, cmp.Or(e.created, "trigger '%s' created"))
		}
		if err != nil || !destination.Live() {
			return err
		}
		return e.awaitStatus(ctx, f, obj.GetName())
	}
	return cmd
}

func (e editor[T]) update(f *cmdutil.Factory, summary, example string) *cobra.Command {
	var name string
	cmd := &cobra.Command{Use: "update NAME", Short: summary, Example: example}
	f.Existing(cmd, api.KindOf(e.initial), &name)
	cmdutil.RequireChange(cmd)
	apply := e.allFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := cmdutil.Modify(cmd.Context(), f, name, func(obj T) error {
			if err := apply(obj); err != nil || e.check == nil {
				return err
			}
			return e.check(cmd.Context(), obj)
		})
		if err != nil {
			return err
		}
		f.IO.Linef(cmp.Or(e.updated, "trigger '%s' updated"), name)
		return e.awaitStatus(cmd.Context(), f, name)
	}
	return cmd
}

// awaitStatus returns once the server has acted on an object's present spec, and warns of
// what the write itself could not know.
func (e editor[T]) awaitStatus(ctx context.Context, f *cmdutil.Factory, name string) error {
	objects, err := cmdutil.Objects[T](ctx, f)
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for change, err := range objects.Watch(waiting, f.Namespace()) {
		if err != nil || change.Type == watch.Bookmark || change.Object.GetName() != name {
			continue
		}
		obj := change.Object
		ready := meta.FindStatusCondition(api.StatusOf(obj).Conditions, api.ConditionReady)
		if ready == nil || ready.ObservedGeneration != obj.GetGeneration() {
			continue
		}
		// A pause is no part of the spec, so the generation does not tell whether the server has seen it.
		paused := api.PauseOf(obj) != api.NotPaused
		if paused != (ready.Reason == api.ReasonPaused) {
			continue
		}
		if paused {
			pause.Among([]api.Object{obj}).Note(f.IO)
			return nil
		}
		if slices.Contains([]string{"BrokerUnavailable", "WatchFailed", "RouteBusy"}, ready.Reason) {
			f.IO.Warnf("%s", ready.Message)
		}
		if e.show == nil {
			return nil
		}
		return e.show(obj)
	}
	if ctx.Err() == nil {
		f.IO.Warnf("%s %q is stored, but the server has not started it yet", api.KindOf(e.initial).Noun(), name)
	}
	return ctx.Err()
}

// targetFlags is functionFlag with --workflow.
func targetFlags(f *cmdutil.Factory, cmd *cobra.Command) func(*api.FunctionReference) error {
	function, workflow := functionFlag(f, cmd), cmdflags.WorkflowFlag(f, cmd)
	return func(reference *api.FunctionReference) error {
		workflow(reference)
		return function(reference)
	}
}

// functionFlag adds --function. What it returns points a reference there, if the flag was given.
func functionFlag(f *cmdutil.Factory, cmd *cobra.Command) func(*api.FunctionReference) error {
	text := cmd.Flags().String("function", "", "The function to call, as `NAME` or NAME@REVISION")
	f.CompleteFlag(cmd, "function", api.KindFunction)
	return func(reference *api.FunctionReference) error {
		target, err := api.ParseTarget(*text)
		cmdutil.Set(cmd.Flags(), "function", reference, api.FunctionReference{
			Type: api.ReferenceByName, Name: target.Function, Revision: target.Revision,
		})
		return err
	}
}

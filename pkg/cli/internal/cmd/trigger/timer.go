package trigger

import (
	"bytes"
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Timer is the timetrigger command.
func Timer(f *cmdutil.Factory) *cobra.Command {
	edit := editor[*api.TimeTrigger]{
		flags:    func(cmd *cobra.Command) func(*api.TimeTrigger) error { return timerFlags(f, cmd) },
		required: []string{"cron"},
		initial:  &api.TimeTrigger{},
		show:     func(obj *api.TimeTrigger) error { return printSchedule(f, &obj.Spec, obj.CreationTimestamp.Time, 1) },
	}
	resource := cmdutil.Resource[*api.TimeTrigger]{
		Command: "timer", Sample: "nightly", Columns: view.TimerColumns(f.Session), Deleted: triggerDeleted,
	}
	return cmdutil.Group("timetrigger tt timer", "Call functions, or run commands with their code, on a schedule",
		edit.create(f, "Create a time trigger",
			`fission timer create nightly --function hello --cron '0 1 * * *' --timezone Europe/Paris
fission timer create often --function hello --cron '@every 30s'
fission timer create tidy --function hello --cron @daily --command 'node tidy.js'`),
		getCommand(f, resource),
		edit.update(f, "Change a time trigger", `fission timer update nightly --cron '0 2 * * *'`),
		resource.Wait(f),
		resource.Delete(f),
		listCommand(f, resource),
		runTimer(f),
		showSchedule(f),
	)
}

func runTimer(f *cmdutil.Factory) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "run NAME", Short: "Make a timer's call, or run its command, now; its schedule stays as it is",
		Example: "fission timer run nightly",
	}
	f.Existing(cmd, api.KindTimeTrigger, &name)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		obj, err := api.Of[*api.TimeTrigger](client).Get(cmd.Context(), f.Namespace(), name)
		if err == nil {
			err = api.Validate(obj)
		}
		if err != nil {
			return err
		}
		if obj.Spec.Command != "" {
			task := api.Task{Command: obj.Spec.Command, Timer: obj.Name}
			code, err := invoke.Run(cmd.Context(), f.Session, obj.Spec.FunctionReference.Name, task)
			return cmp.Or[error](err, cmdutil.Exit(code))
		}
		call := obj.Call()
		call.Body = bytes.NewReader(obj.Body(f.Now()))
		return invoke.Print(cmd.Context(), f.Session, obj.Spec.FunctionReference.Targets()[0].Target, call)
	}
	return cmd
}

func scheduleFlags(cmd *cobra.Command, spec *api.TimeTriggerSpec) {
	cmd.Flags().StringVar(&spec.Cron, "cron", "",
		`Five fields from the minute, six from the second, "@every 30s", "@daily" or the like`)
	cmd.Flags().StringVar(&spec.TimeZone, "timezone", "",
		"The zone that the schedule is in, such as Europe/Paris (default UTC)")
	cmdutil.Alias(cmd.Flags(), "timezone", "tz")
}

func timerFlags(f *cmdutil.Factory, cmd *cobra.Command) func(*api.TimeTrigger) error {
	var given api.TimeTriggerSpec
	flags, function := cmd.Flags(), targetFlags(f, cmd)
	scheduleFlags(cmd, &given)
	flags.StringVar(&given.Method, "method", "", "HTTP method of the call (default POST)")
	flags.StringVar(&given.Subpath, "subpath", "", "The path that the function sees (default /)")
	flags.StringVar(&given.Command, "command", "",
		"A shell `command` to run with the function's code, variables and data, in place of a call")
	cmd.MarkFlagsMutuallyExclusive("command", "method")
	cmd.MarkFlagsMutuallyExclusive("command", "subpath")
	flags.BoolVar(&given.SkipMissed, "skip-missed", false, "Do not run, late, a tick that was missed while down")
	return func(obj *api.TimeTrigger) error {
		cmdutil.Set(flags, "skip-missed", &obj.Spec.SkipMissed, given.SkipMissed)
		cmdutil.Set(flags, "cron", &obj.Spec.Cron, given.Cron)
		cmdutil.Set(flags, "timezone", &obj.Spec.TimeZone, given.TimeZone)
		if given.Command != "" {
			obj.Spec.Method, obj.Spec.Subpath = "", ""
		}
		cmdutil.Set(flags, "command", &obj.Spec.Command, given.Command)
		cmdutil.Set(flags, "method", &obj.Spec.Method, given.Method)
		cmdutil.Set(flags, "subpath", &obj.Spec.Subpath, given.Subpath)
		return function(&obj.Spec.FunctionReference)
	}
}

func showSchedule(f *cmdutil.Factory) *cobra.Command {
	const mostRounds = 10_000
	var spec api.TimeTriggerSpec
	var rounds int
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "showschedule", Aliases: []string{"show"},
		Short:   "Show when a cron line would tick",
		Example: `fission timer showschedule --cron '0 1 * * MON-FRI' --round 3`,
		RunE: func(*cobra.Command, []string) error {
			if rounds < 1 || rounds > mostRounds {
				return cmdutil.Usagef("--round must be between 1 and %d", mostRounds)
			}
			if !format.Structured() {
				return printSchedule(f, &spec, f.Now(), rounds)
			}
			ticks, err := nextTicks(&spec, f.Now(), f.Now(), rounds)
			if err != nil {
				return err
			}
			return format.Encode(f.IO, ticks)
		},
	}
	scheduleFlags(cmd, &spec)
	cmdutil.Require(cmd, "cron")
	cmd.Flags().IntVar(&rounds, "round", 1, "How many ticks to show")
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func nextTicks(spec *api.TimeTriggerSpec, start, after time.Time, count int) (ticks []time.Time, _ error) {
	schedule, err := spec.Schedule(start)
	if err != nil {
		return nil, err
	}
	for range count {
		after = schedule.Next(after)
		ticks = append(ticks, after)
	}
	return ticks, nil
}

func printSchedule(f *cmdutil.Factory, spec *api.TimeTriggerSpec, start time.Time, rounds int) error {
	now := f.Now()
	ticks, err := nextTicks(spec, start, now, rounds)
	if err != nil {
		return err
	}
	zone := ticks[0].Location()
	f.IO.Linef("Current Server Time: \t%s", now.In(zone).Format(time.RFC3339))
	for i, tick := range ticks {
		f.IO.Linef("Next %d invocation: \t%s", i+1, tick.Format(time.RFC3339))
	}
	f.IO.Linef("Time zone: \t%s", zone.String())
	return nil
}

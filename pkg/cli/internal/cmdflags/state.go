package cmdflags

import (
	"cmp"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// StateFlagNames lists those that StateFlags adds, with --state first.
func StateFlagNames() []string {
	return []string{
		"state", "state-keyspace", "state-max-keys", "state-max-value-bytes", "state-ttl", "state-sticky-source",
		"state-sticky-name",
	}
}

// StateFlags adds the flags of keyed state. What it returns changes what they name.
func StateFlags(cmd *cobra.Command) func(*api.FunctionSpec) error {
	flags := cmd.Flags()
	var given api.KeyedState
	on := flags.Bool("state", false, "Give it keys and values that outlast its instances; false turns that off")
	flags.StringVar(&given.Keyspace, "state-keyspace", "",
		"The `name` of its keyspace, which functions of a namespace may share (default: the function's)")
	flags.Int64Var(&given.MaxKeys, "state-max-keys", api.DefaultStateKeys, "Most keys in its keyspace")
	flags.Int64Var(&given.MaxValueBytes, "state-max-value-bytes", api.DefaultStateValueBytes, "Most `bytes` in a value")
	flags.StringVar(&given.DefaultTTL, "state-ttl", "", "The `duration` after which a key expires (default: never)")
	cmdutil.Choice(cmd, &given.Sticky.Source, "state-sticky-source", "", "Where a request has its sticky key",
		api.StickyHeader, api.StickyQuery)
	flags.StringVar(&given.Sticky.Name, "state-sticky-name", "",
		"Send requests with the same value in the header or parameter of this `name` to one instance; '' for none")
	return func(spec *api.FunctionSpec) error {
		if !*on && (flags.Changed("state") || spec.State == nil) {
			spec.State = nil
			return cmdutil.Refuse(flags, "keyed state is off, and --state turns it on", StateFlagNames()[1:]...)
		}
		state := *cmp.Or(spec.State, &api.KeyedState{})
		cmdutil.Set(flags, "state-keyspace", &state.Keyspace, given.Keyspace)
		cmdutil.Set(flags, "state-max-keys", &state.MaxKeys, given.MaxKeys)
		cmdutil.Set(flags, "state-max-value-bytes", &state.MaxValueBytes, given.MaxValueBytes)
		cmdutil.Set(flags, "state-ttl", &state.DefaultTTL, given.DefaultTTL)
		cmdutil.Set(flags, "state-sticky-source", &state.Sticky.Source, given.Sticky.Source)
		cmdutil.Set(flags, "state-sticky-name", &state.Sticky.Name, given.Sticky.Name)
		if state.Sticky.Name != "" {
			state.Sticky.Source = cmp.Or(state.Sticky.Source, api.StickyHeader)
		} else if !flags.Changed("state-sticky-source") {
			state.Sticky = api.Sticky{}
		}
		spec.State = &state
		return nil
	}
}

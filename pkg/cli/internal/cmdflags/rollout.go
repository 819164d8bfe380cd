package cmdflags

import (
	"cmp"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/server/api"
)

// CheckFlag adds --check, whose value is as in api.Rollout.
func CheckFlag(flags *pflag.FlagSet, check *string) {
	const usage = "From now on, a new version must answer a GET of this `path` with 2xx; 'default' removes it"
	flags.Func("check", usage, func(path string) error {
		*check = cmp.Or(path, api.DefaultCheck)
		return api.Rollout{Check: *check}.Validate()
	})
}

// RolloutFlags adds --check and --force. The text also is appended to the help of --force.
func RolloutFlags(flags *pflag.FlagSet, check *string, force *bool, also string) {
	CheckFlag(flags, check)
	flags.BoolVarP(force, "force", "f", false, "Switch even if the new version fails"+also)
}

package command

import (
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/server/api"
)

// RolloutFlags adds --check and --force. The text also is appended to the help of --force.
func RolloutFlags(flags *pflag.FlagSet, check *string, force *bool, also string) {
	flags.Func("check", "Switch only if the new version answers a GET of this `path` with 2xx", func(path string) error {
		*check = path
		return api.Rollout{Check: path}.Validate()
	})
	flags.BoolVarP(force, "force", "f", false, "Switch even if the new version fails"+also)
}

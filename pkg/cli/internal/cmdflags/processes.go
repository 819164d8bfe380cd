package cmdflags

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/server/api"
)

// ProcessFlags adds --release and --worker. What it returns is filled as they are parsed.
func ProcessFlags(flags *pflag.FlagSet) processes.Set {
	given := processes.Set{}
	flags.Func("release", "A shell `command` that runs once for each release, before that serves; '' for none",
		func(command string) error {
			given[api.ReleaseProcess] = command
			return nil
		})
	flags.Func("worker", "A process to keep running, as `NAME=COMMAND`, or NAME- to remove it; repeat for more",
		func(text string) error {
			name, command, removal, err := parsePair("worker", text)
			if err != nil || !api.IsWorkerName(name) || command == "" && !removal {
				return errors.New(`write NAME=COMMAND, with a name of letters, digits, "_" and "-" that is not "web" or "release"`)
			}
			given[name] = strings.TrimSpace(command)
			return nil
		})
	return given
}

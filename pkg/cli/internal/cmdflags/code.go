package cmdflags

import (
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
)

// CodeFlags adds the flags that say what a package holds.
func CodeFlags(flags *pflag.FlagSet, c *edit.Code) {
	flags.StringVar(&c.File, "code", "", "One `file` of code, or its URL")
	flags.StringArrayVar(&c.Deploy, "deployarchive", nil,
		"Ready to run: a `path` to a folder, file or zip, a glob or a URL; repeat for more")
	cmdutil.Alias(flags, "deployarchive", "deploy")
	flags.StringArrayVar(&c.Source, "sourcearchive", nil, "To be built first: a `path`, a glob or a URL; repeat for more")
	cmdutil.Alias(flags, "sourcearchive", "source", "src")
	flags.StringVar(&c.Image, "oci", "", "Ready to run: an `image` whose files are the code")
	const buildHelp = "The `command` that builds the source, in place of the environment's"
	flags.Func("buildcmd", buildHelp, func(text string) error {
		c.BuildCommand = &text
		return nil
	})
	flags.BoolVar(&c.NoWait, "no-wait", false, "Do not wait for the build")
	flags.StringVar(&c.DeployChecksum, "deploychecksum", "", "The `SHA-256` that --code or --deploy must have")
	flags.StringVar(&c.SourceChecksum, "srcchecksum", "", "The `SHA-256` that --src must have")
	flags.BoolVar(&c.Insecure, "insecure", false, "Do not fetch a URL here to record its checksum")
}

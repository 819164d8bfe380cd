package cmdflags

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
)

// allowPathFlag adds --allow-path, whose values together replace the remembered ones.
func allowPathFlag(flags *pflag.FlagSet, options *local.UpOptions) {
	var paths []string
	flags.Func("allow-path", "embedded: a further `folder` that functions and builds may read and write "+
		`(repeatable; "" for none)`, func(path string) error {
		if path == "" {
			return nil
		}
		if strings.Contains(path, "\n") {
			return errors.New("a path cannot have a line break")
		}
		if _, err := os.Stat(path); err != nil {
			return errors.Unwrap(err)
		}
		absolute, err := filepath.Abs(path)
		paths = append(paths, absolute)
		return err
	})
	AsSettings(flags, "allow-path")
	others := options.TurnOff
	options.TurnOff = func(remembered *server.Settings) {
		others(remembered)
		cmdutil.Set(flags, "allow-path", &remembered.AllowPaths, strings.Join(paths, "\n"))
	}
}

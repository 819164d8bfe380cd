package cmdutil

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/session"
)

// authorOf describes a command for the history. Any value may be a secret, so it names the flags that were typed,
// and gives only the values that are known to be names. Call it before the settings are loaded.
func authorOf(cmd *cobra.Command, args []string) *session.Author {
	words := strings.Fields(cmd.CommandPath())[1:]
	if cmd.Name() == "promote" { // Its arguments are stages.
		words = append(words, args...)
	} else if len(args) > 0 && cmd.ArgsLenAtDash() != 0 && strings.HasPrefix(cmd.Use, cmd.Name()+" NAME") {
		words = append(words, args[0])
	}
	names := []string{"name", "namespace", "stage", "role", "function", "revision"}
	var paths []string
	if name := cmd.Name(); len(args) > 0 && (name == "deploy" || name == "dev") {
		paths = args[:1]
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			return
		}
		words = append(words, "--"+flag.Name)
		values := []string{flag.Value.String()}
		if several, ok := flag.Value.(pflag.SliceValue); ok {
			values = several.GetSlice()
		}
		if slices.Contains(names, flag.Name) {
			words = append(words, strings.Join(values, ","))
		} else if slices.Contains([]string{"code", "src", "deploy", "sourcearchive", "deployarchive", "specdir"}, flag.Name) {
			paths = append(paths, values...)
		}
	})
	return &session.Author{Command: strings.Join(words, " "), Folder: firstFolder(paths)}
}

// firstFolder is the first path that exists, or the folder that it is in.
func firstFolder(paths []string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return path
		} else if err == nil {
			return filepath.Dir(path)
		}
	}
	return ""
}

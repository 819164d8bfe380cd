package cmdutil

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"fission.local/fission/internal/textfile"
)

const variableAnnotation = "variable"

// Setting lets a flag that is not given take its value from an environment variable, or else
// from the config file, where its key is the flag's name. It then counts as changed.
func Setting(flags *pflag.FlagSet, name, variable string) {
	flag := flags.Lookup(name)
	flag.Annotations = map[string][]string{variableAnnotation: {variable}}
	flag.Usage += " [$" + variable + "]"
}

// Of those that are given, the first wins.
func namespaceFlags() [][2]string {
	return [][2]string{
		{"fnNamespace", "fns"}, {"triggerNamespace", "triggerns"}, {"canaryNamespace", "canaryns"},
		{"pkgNamespace", "pkgns"}, {"envNamespace", "envns"},
	}
}

func (f *Factory) addGlobalFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&f.Chosen, "namespace", "n", "", "Namespace to work in")
	Setting(flags, "namespace", "FISSION_DEFAULT_NAMESPACE")
	flags.String("stage", "", "Work in the namespace of this stage of the current folder's project")
	flags.StringVar(&f.Home.KubeContext, "kube-context", "", "Use this context of your kubeconfig, not the local cluster")
	Setting(flags, "kube-context", "FISSION_KUBE_CONTEXT")
	flags.IntVarP(&f.IO.Verbosity, "verbosity", "v", 1, "0 is quiet, 2 shows each API call")
	Setting(flags, "verbosity", "FISSION_VERBOSITY")
	flags.StringVar(&f.Server, "server", "", "Address of a controller, with its token in FISSION_TOKEN")
	Hide(flags, "server")
	for _, names := range namespaceFlags() {
		flags.String(names[0], "", "Older spelling of --namespace")
		Alias(flags, names[0], names[1])
		Hide(flags, names[0])
	}
}

// load puts the settings of the command that is about to run in place.
func (f *Factory) load(cmd *cobra.Command) error {
	flags := cmd.Flags()
	f.useOlderNamespaceFlags(cmd.Root().PersistentFlags())
	settings := viper.New()
	settings.MustBindEnv("home", "FISSION_HOME")
	settings.MustBindEnv("url", "FISSION_URL")
	settings.MustBindEnv("token", "FISSION_TOKEN")
	f.chooseServer(settings.GetString("url"), settings.GetString("token"))
	var err error
	if f.Home.Dir, err = homeDir(settings.GetString("home")); err != nil {
		return err
	}
	file := filepath.Join(f.Home.Dir, "config.yaml")
	if err := f.readConfig(settings, file, cmd.Root()); err != nil {
		return err
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := flag.Annotations[variableAnnotation]
		if variable == nil || flag.Changed {
			return
		}
		settings.MustBindEnv(flag.Name, variable[0])
		if !settings.IsSet(flag.Name) {
			return
		}
		if refusal := flags.Set(flag.Name, strings.TrimSpace(fmt.Sprint(settings.Get(flag.Name)))); refusal != nil {
			err = Usagef("%w\nThe value comes from %s, or from %s", refusal, variable[0], file)
		}
	})
	f.UseLogin()
	return err
}

func (f *Factory) useOlderNamespaceFlags(flags *pflag.FlagSet) {
	for _, names := range namespaceFlags() {
		switch value := flags.Lookup(names[0]).Value.String(); {
		case value == "" || value == f.Chosen:
		case f.Chosen == "":
			f.Chosen, flags.Lookup("namespace").Changed = value, true
		default:
			f.IO.Warnf("--%s has no effect: this command works in namespace %q", names[0], f.Chosen)
		}
	}
}

// chooseServer lets FISSION_URL redirect commands only beside a token: many shells still
// export the address of a controller that is long gone.
func (f *Factory) chooseServer(variable, token string) {
	if f.Server != "" || variable != "" && token != "" {
		f.Token = &token
	}
	if f.Server == "" {
		f.Server = variable
	}
	if f.Server != "" && !strings.Contains(f.Server, "://") {
		f.Server = "http://" + f.Server
	}
}

func homeDir(chosen string) (string, error) {
	if chosen != "" {
		return filepath.Abs(chosen)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w\nName a folder for Fission's state in FISSION_HOME", err)
	}
	return filepath.Join(user, ".fission"), nil
}

func (f *Factory) readConfig(settings *viper.Viper, file string, root *cobra.Command) error {
	text, err := textfile.ReadUTF8(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	settings.SetConfigType("yaml")
	if err := settings.ReadConfig(bytes.NewReader(text)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	known := settingNames(root)
	for _, key := range slices.Sorted(slices.Values(settings.AllKeys())) {
		if settings.InConfig(key) && !slices.Contains(known, key) {
			f.IO.Warnf("%s: there is no setting %q.%s", file, key, DidYouMean(key, known))
		}
	}
	return nil
}

func settingNames(root *cobra.Command) (names []string) {
	collect := func(flag *pflag.Flag) {
		if flag.Annotations[variableAnnotation] != nil {
			names = append(names, flag.Name)
		}
	}
	root.PersistentFlags().VisitAll(collect)
	Walk(root, func(cmd *cobra.Command) { cmd.Flags().VisitAll(collect) })
	return names
}

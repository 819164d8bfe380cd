package cmdutil

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// keepOrder makes the help list commands in the order they were added. Cobra has only a global for that.
var keepOrder = sync.OnceFunc(func() { cobra.EnableCommandSorting = false })

// AddSection adds commands under a heading of the help.
func AddSection(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

// Group is a command that only holds others. Names is its name and then its aliases, as in "function fn".
func Group(names, summary string, commands ...*cobra.Command) *cobra.Command {
	fields := strings.Fields(names)
	group := &cobra.Command{Use: fields[0], Aliases: fields[1:], Short: summary}
	group.AddCommand(commands...)
	return group
}

// Refused answers a command that Fission has and this program lacks, whatever follows it.
func Refused(name, why string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: "Not supported: " + why, Hidden: true, DisableFlagParsing: true, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") {
				return cmd.Help()
			}
			return Usagef("%q is not supported: %s", name, why)
		},
	}
}

// Walk visits a command and all that are below it.
func Walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		Walk(child, visit)
	}
}

// Finish gives a complete tree its global flags, and each command the common behaviour: settings
// are loaded before its RunE, it takes no arguments unless it has Args, and "add" means "create".
func (f *Factory) Finish(root *cobra.Command) *cobra.Command {
	f.addGlobalFlags(root.PersistentFlags())
	root.PersistentPreRunE = f.enterStage
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(f.IO.In)
	root.SetOut(f.IO.Out)
	root.SetErr(f.IO.Err)
	root.SetFlagErrorFunc(explainFlagError)
	f.completeNamespaces(root)
	Walk(root, f.finish)
	return root
}

func (f *Factory) finish(cmd *cobra.Command) {
	if cmd.Example != "" && !strings.HasPrefix(cmd.Example, " ") {
		cmd.Example = "  " + strings.ReplaceAll(cmd.Example, "\n", "\n  ")
	}
	if cmd.Name() == "create" && !cmd.HasAlias("add") {
		cmd.Aliases = append(cmd.Aliases, "add")
	}
	cmd.Flags().SortFlags = false
	run := cmd.RunE
	if run == nil {
		if len(cmd.Aliases) > 0 {
			cmd.Short += " (" + strings.Join(cmd.Aliases, ", ") + ")"
		}
		// The flags after a misspelt command are unknown too, but they are not the mistake.
		cmd.FParseErrWhitelist.UnknownFlags = true
		cmd.Args, cmd.DisableFlagsInUseLine = unknownCommand, true
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		return
	}
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = noArguments, cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.Author = authorOf(cmd, args)
		err := f.load(cmd)
		if err == nil && f.stage.Name != "" {
			f.IO.Notef("%s", f.stage.Describe())
		}
		if err == nil {
			err = run(cmd, args)
		}
		// A terminal that has been closed is no failure.
		if err == nil && !f.IO.OutTerminal {
			err = f.IO.Lost()
		}
		if err != nil {
			return runError{err}
		}
		return nil
	}
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q", args[0])
	}
	return nil
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if meant := functionCommand(cmd, args[0]); meant != nil {
		return fmt.Errorf("%q has no command %q. For a function, run: %s", cmd.CommandPath(), args[0], meant.CommandPath())
	}
	var names []string
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			names = append(append(names, child.Name()), child.Aliases...)
		}
	}
	return fmt.Errorf("%q has no command %q.%s", cmd.CommandPath(), args[0], DidYouMean(args[0], names))
}

// functionCommand finds what "fission logs" and the like mean: the command of "fission function".
func functionCommand(parent *cobra.Command, name string) *cobra.Command {
	if found, rest, err := parent.Find([]string{"function", name}); err == nil && len(rest) == 0 {
		return found
	}
	return nil
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if refusal, ok := errors.AsType[refusedFlag](err); ok {
		return refusal
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w.%s", err, DidYouMean("--"+unknown.GetSpecifiedName(), names))
}

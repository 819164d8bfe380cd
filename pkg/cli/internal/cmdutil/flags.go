package cmdutil

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Alias gives a flag other names.
func Alias(flags *pflag.FlagSet, name string, aliases ...string) {
	flag := flags.Lookup(name)
	flag.Usage += " (also --" + strings.Join(aliases, ", --") + ")"
	for _, alias := range aliases {
		flags.AddFlag(&pflag.Flag{
			Name: alias, Value: aliasValue{flag.Value, flag}, NoOptDefVal: flag.NoOptDefVal, Hidden: true,
		})
	}
}

type aliasValue struct {
	pflag.Value
	flag *pflag.Flag
}

func (v aliasValue) Set(text string) error {
	v.flag.Changed = true
	return v.Value.Set(text)
}

// Hide keeps flags out of the help.
func Hide(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}

// RefuseFlag answers a flag that Fission has and this program lacks, with or without a value.
func RefuseFlag(flags *pflag.FlagSet, name, why string) {
	flags.BoolFunc(name, "", func(value string) error {
		if value == "false" {
			return nil
		}
		return refusedFlag{name, why}
	})
	Hide(flags, name)
}

type refusedFlag struct{ name, why string }

func (r refusedFlag) Error() string { return fmt.Sprintf("--%s is not supported: %s", r.name, r.why) }

// Require makes leaving out any of these flags a usage mistake.
func Require(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Usage += " (required)"
		must(cmd.MarkFlagRequired(name))
	}
}

// RequireChange refuses an update with no flag but those that say where and how to write.
func RequireChange(cmd *cobra.Command) {
	notChanges := []string{"name", "no-wait", "insecure", "spec", "specdir", "dry"}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		given := false
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			given = given || flag.Changed && !slices.Contains(notChanges, flag.Name)
		})
		if !given {
			return Usagef("nothing to update: give a flag for what is to change")
		}
		return nil
	}
}

// Choice adds a flag that takes one of a few words, in any letter case. Its default is *value.
func Choice[S ~string](cmd *cobra.Command, value *S, name, shorthand, usage string, choices ...S) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	cmd.Flags().VarP(choiceValue[S]{value, words}, name, shorthand, usage+": "+strings.Join(words, ", "))
	must(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

type choiceValue[S ~string] struct {
	value *S
	words []string
}

func (v choiceValue[S]) String() string { return string(*v.value) }
func (v choiceValue[S]) Type() string   { return "string" }

func (v choiceValue[S]) Set(text string) error {
	i := slices.IndexFunc(v.words, func(word string) bool { return strings.EqualFold(word, text) })
	if i < 0 {
		return errors.New("choose from " + strings.Join(v.words, ", ") + "." + DidYouMean(text, v.words))
	}
	*v.value = S(v.words[i])
	return nil
}

// Set copies a flag's value to a field if the flag was given, which is all that an update changes.
func Set[T any](flags *pflag.FlagSet, name string, field *T, value T) {
	if flags.Changed(name) {
		*field = value
	}
}

// Changed returns those of the flags that were given.
func Changed(flags *pflag.FlagSet, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !flags.Changed(name) })
}

// Refuse fails if any of the flags was given, as they would have no effect for this reason.
func Refuse(flags *pflag.FlagSet, reason string, names ...string) error {
	if given := Changed(flags, names...); len(given) > 0 {
		return Usagef("--%s would have no effect: %s", strings.Join(given, " and --"), reason)
	}
	return nil
}

// must is for mistakes in how a command is put together, which any test shows.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

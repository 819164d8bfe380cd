// Package doctor is "fission doctor": it reports every finding, each with its fix.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
)

type options struct {
	*cmdutil.Factory
	format      cmdutil.Format
	machineOnly bool
}

// Command is "fission doctor".
func Command(f *cmdutil.Factory) *cobra.Command {
	o := &options{Factory: f}
	cmd := &cobra.Command{
		Use:     "doctor",
		Aliases: []string{"check"},
		Short:   "Check this machine and the cluster, and say how to fix what is wrong",
		Example: "fission doctor\nfission doctor --pre -o json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmdutil.OutputFlag(cmd, &o.format)
	cmd.Flags().BoolVar(&o.machineOnly, "pre", false, "Check only this machine, as before the first start")
	return cmd
}

// Diagnose makes every check.
func Diagnose(ctx context.Context, f *cmdutil.Factory) []local.Finding {
	return (&options{Factory: f}).check(ctx)
}

// check leaves this machine out if commands go to a server, which needs nothing of it.
func (o *options) check(ctx context.Context) (findings []local.Finding) {
	if o.machineOnly || o.Token == nil {
		findings = o.Home.CheckMachine(ctx)
	}
	if !o.machineOnly {
		findings = append(findings, o.checkCluster(ctx)...)
	}
	return findings
}

func (o *options) run(ctx context.Context) error {
	stop := o.IO.Busy("Checking")
	findings := o.check(ctx)
	stop()
	if o.format.Structured() {
		if err := o.format.Encode(o.IO, findings); err != nil {
			return err
		}
	} else {
		o.print(findings)
	}
	if slices.ContainsFunc(findings, func(finding local.Finding) bool { return finding.Verdict == local.Failed }) {
		return cmdutil.ErrReported
	}
	return nil
}

func (o *options) print(findings []local.Finding) {
	marks := map[local.Verdict]term.Styled{local.Passed: term.Green("✓"),
		local.Warning: term.Yellow("!"), local.Failed: term.Red("✗")}
	for _, finding := range findings {
		o.IO.Linef("%s %s %s", marks[finding.Verdict], fmt.Sprintf("%-13s", finding.Check), finding.Message)
		for line := range strings.Lines(finding.Fix) {
			o.IO.Linef("%16s%s", "", strings.TrimSpace(line))
		}
	}
}

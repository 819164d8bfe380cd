package logs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Top is "fission top".
func Top(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "top",
		Short:   "Show each function's rate, errors, latency, cold starts and backlog over the last minute",
		Example: "fission top\nfission top --all-namespaces -o json",
	}
	namespace := f.NamespacesFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "Show it again every second")
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for {
			if err := showTraffic(cmd.Context(), f, namespace(), format, *watch); err != nil || !*watch {
				return err
			}
			if !invoke.Pause(cmd.Context()) {
				return cmd.Context().Err()
			}
		}
	}
	return cmd
}

func showTraffic(ctx context.Context, f *cmdutil.Factory, namespace string, format cmdutil.Format, redraw bool) error {
	client, err := f.Client(ctx)
	if err != nil {
		return err
	}
	traffic, err := client.Traffic(ctx, namespace)
	if err != nil {
		return err
	}
	slices.SortStableFunc(traffic, func(a, b api.Traffic) int { return cmp.Compare(b.Requests, a.Requests) })
	if redraw && f.IO.OutTerminal {
		fmt.Fprint(f.IO.Out, "\x1b[H\x1b[2J")
	}
	if err := cmdutil.Print(f.IO, format, trafficColumns(namespace == ""), traffic); err != nil || format.Structured() {
		return err
	}
	if len(traffic) == 0 {
		f.IO.Notef("No function has been called yet.")
	}
	for _, t := range traffic {
		if t.Errors > 0 {
			f.IO.Notef("The last error of %s: fission inspect %s", t.Function, t.LastFailure)
		}
	}
	live, err := client.Live(ctx, namespace)
	if kept := live.Kept; kept.Bytes > 0 {
		f.IO.Notef("Kept for quick starts: %s, %s and %s, in %d of %d MiB.", view.Plural(kept.Instances, "idle instance"),
			view.Plural(kept.Spares, "spare"), view.Plural(kept.Templates, "template"), kept.Bytes>>20, kept.LimitBytes>>20)
	}
	return err
}

// coldShare never rounds a few cold requests down to none.
func coldShare(t api.Traffic) string {
	share := 100 * float64(t.ColdStarts) / float64(max(t.Requests, 1))
	if t.ColdStarts > 0 && share < 1 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", share)
}

func trafficColumns(allNamespaces bool) []view.Column[api.Traffic] {
	type traffic = api.Traffic
	const chartWidth = 15
	namespace, count := view.InPipes, func(n int64) string { return strconv.FormatInt(n, 10) }
	if allNamespaces {
		namespace = view.Always
	}
	return []view.Column[traffic]{
		{Header: "FUNCTION", Value: func(t traffic) string { return t.Function }},
		{Header: "NAMESPACE", Value: func(t traffic) string { return t.Namespace }, Shown: namespace},
		{Header: "RATE", Value: func(t traffic) string { return fmt.Sprintf("%.1f/s", t.Rate) }},
		{Header: "ERRORS", Value: func(t traffic) string { return count(t.Errors) }},
		{Header: "P50", Value: func(t traffic) string { return view.Latency(t.P50) }},
		{Header: "P95", Value: func(t traffic) string { return view.Latency(t.P95) }},
		{Header: "P99", Value: func(t traffic) string { return view.Latency(t.P99) }},
		{Header: "COLD", Value: func(t traffic) string { return count(t.ColdStarts) }},
		{Header: "COLD%", Value: coldShare},
		{Header: "BACKLOG", Value: func(t traffic) string { return count(t.Backlog) }},
		{Header: "LAST_MINUTE", Value: func(t traffic) string { return view.Chart(t.RequestHistory, chartWidth) }},
		{Header: "FAILED_CALLS", Value: func(t traffic) string { return count(t.FailedCalls) }, Shown: view.WhenWide},
		{Header: "LAST_FAILURE", Value: func(t traffic) string { return t.LastFailure }, Shown: view.WhenWide},
	}
}

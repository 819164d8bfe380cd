package workflow

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/flow"
	"fission.local/fission/pkg/server/api"
)

func graph(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "graph [NAME]", Short: "Print a workflow as a Mermaid diagram",
		Example: "fission workflow graph order\nfission workflow graph -f order.yaml",
	}
	s, show := newSource(f, cmd), openFlag(f, cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workflow, err := s.read(cmd.Context())
		if err != nil {
			return err
		}
		return show(flow.Mermaid(&workflow.Spec))
	}
	return cmd
}

func runGraph(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "graph RUN", Short: "Print a run as a Mermaid diagram, coloured by outcome",
		Example: "fission workflow runs graph order-17",
	}
	show := openFlag(f, cmd)
	return onRun(f, cmd, func(client *api.Client, name string) error {
		run, err := flow.Describe(cmd.Context(), client, f.Namespace(), name)
		if err != nil {
			return err
		}
		return show(flow.MermaidOf(&run.Status))
	})
}

// openFlag adds --open. What it returns prints a diagram, or opens it.
func openFlag(f *cmdutil.Factory, cmd *cobra.Command) func(diagram string) error {
	open := cmd.Flags().Bool("open", false, "Show it in a browser, with the viewer at mermaid.live")
	return func(diagram string) error {
		if !*open {
			return f.IO.Copy(strings.NewReader(diagram))
		}
		state, _ := json.Marshal(map[string]string{"code": diagram, "mermaid": "{}"}) // Text always encodes.
		// A browser sends no server what follows the "#".
		address := "https://mermaid.live/view#base64:" + base64.RawURLEncoding.EncodeToString(state)
		opener := "xdg-open"
		if runtime.GOOS == "darwin" {
			opener = "open"
		}
		if err := exec.CommandContext(cmd.Context(), cmp.Or(os.Getenv("BROWSER"), opener), address).Run(); err != nil {
			return fmt.Errorf("no browser opened: %w\nOpen this yourself: %s", err, address)
		}
		return nil
	}
}

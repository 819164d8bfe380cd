package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// Status is "fission status".
func Status(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which cluster commands go to",
		Long: "Show which cluster commands go to, its router's URL, what is paused and where telemetry goes.\n" +
			"Exits with 1 if it is not running.",
		Example: "fission status\nfission status -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := f.Status(cmd.Context())
			if err != nil {
				return err
			}
			if err := printStatus(cmd.Context(), f, format, status); err != nil || status.Running {
				return err
			}
			if status.Driver != local.Installed {
				f.IO.Notef("\nStart it with: %s", term.Bold("fission up"))
			}
			return cmdutil.ErrReported
		},
	}
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

// details adds to a status what only a running server can tell.
type details struct {
	local.Status
	// Telemetry is as in api.ServerSettings.
	Telemetry map[string]string `json:"telemetry,omitempty"`
	Paused    []pause.Group     `json:"paused,omitempty"`
	// HTTPSPort and APIURL are as in api.ServerSettings. APIProblem is why that URL has no good certificate.
	HTTPSPort  int    `json:"httpsPort,omitempty"`
	APIURL     string `json:"apiURL,omitempty"`
	APIProblem string `json:"apiProblem,omitempty"`
	// User is nil for the installation's own token.
	User *api.User `json:"user,omitempty"`
	// Confinement is as in api.ServerInfo.
	Confinement api.Confinement `json:"confinement,omitempty"`
}

func (d *details) ask(ctx context.Context, f *cmdutil.Factory) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := f.Client(ctx)
	if err != nil {
		return err
	}
	info, err := client.Info(ctx)
	if err != nil {
		return err
	}
	d.Telemetry, d.Confinement = info.Settings.Telemetry, info.Confinement
	d.HTTPSPort, d.APIURL = info.Settings.HTTPSPort, info.Settings.APIURL
	if d.APIURL != "" {
		certificate, err := client.Certificate(ctx)
		if err != nil {
			return err
		} else if certificate.Status != metav1.ConditionTrue {
			d.APIProblem = certificate.Message
		}
	}
	if user, err := client.OwnUser(ctx); err == nil && user.Name != api.RootUser {
		d.User = &user
	}
	work, err := pause.Find(ctx, client, "")
	d.Paused = work.Groups()
	return err
}

func printStatus(ctx context.Context, f *cmdutil.Factory, format cmdutil.Format, cluster local.Status) error {
	streams, status := f.IO, details{Status: cluster}
	if status.Running {
		if err := status.ask(ctx, f); err != nil {
			streams.Warnf("cannot tell what is paused or exported: %v", err)
		}
	}
	if format.Structured() {
		return format.Encode(streams, status)
	}
	state := term.Red("stopped")
	if status.Running {
		state = term.Green("running")
	}
	streams.Linef("%-11s %s, %s", "Cluster:", status.Driver, state)
	var pid, https string
	if status.HTTPSPort != 0 {
		https = "on, at port " + strconv.Itoa(status.HTTPSPort)
	}
	if status.PID > 0 {
		pid = strconv.Itoa(status.PID)
	}
	if status.Foreground {
		pid += " in the foreground"
	}
	for _, field := range [][2]string{
		{"Router:", status.RouterURL}, {"HTTPS:", https}, {"API:", status.APIURL}, {"", status.APIProblem},
		{"Process:", pid}, {"At boot:", status.Service}, {"Log:", status.Log + status.Journal},
		{"Confined:", view.Confinement(status.Confinement)},
		{"Kubeconfig:", status.Kubeconfig}, {"Context:", status.Context}, {"Server:", status.Server}, {"Home:", status.Home},
	} {
		if field[1] != "" {
			streams.Linef("%-11s %s", field[0], field[1])
		}
	}
	if status.User != nil {
		streams.Linef("%-11s %s, %s", "User:", status.User.Name, status.User.Scope())
	}
	for _, signal := range slices.Sorted(maps.Keys(status.Telemetry)) {
		streams.Linef("%-11s %s are exported to %s", "Telemetry:", signal, status.Telemetry[signal])
	}
	for _, group := range status.Paused {
		streams.Linef("%-11s %s", "Paused:", group)
	}
	return nil
}

package project

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/local"
)

// ReachCluster starts the local cluster, unless the session reaches one that is as wanted.
// It returns the time by the cluster's clock, and its router.
func ReachCluster(ctx context.Context, s *session.Session, wanted local.UpOptions) (time.Time, Router, error) {
	client, err := s.Client(ctx)
	var status local.Status
	if err == nil {
		status, err = s.Status(ctx)
	}
	suits := slices.Contains([]local.Driver{local.Auto, status.Driver}, wanted.Driver) &&
		(wanted.Port == nil || *wanted.Port == 0 || strings.HasSuffix(status.RouterURL, fmt.Sprint(":", *wanted.Port)))
	if s.Token == nil && s.Home.KubeContext == "" && (err != nil || status.Driver != "" && !suits) {
		if status, err = s.Home.Up(ctx, wanted, s.IO); err == nil {
			client, err = s.Reconnect(ctx)
		}
	}
	if err != nil {
		return time.Time{}, Router{}, err
	}
	info, err := client.Info(ctx)
	return info.Time, routerOf(status, info), err
}

package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/cluster/incluster"
	"fission.local/fission/pkg/server/internal/cluster/lease"
)

// leading is the work of the one controller or executor that acts. It serves on a port once it is ready to.
type leading func(ctx context.Context, client *kube.Client, port int) error

// runAlone calls lead once no other pod of the component is at work. Callers reach the component on port.
func (p controlPod) runAlone(ctx context.Context, port int, lead leading) error {
	client, err := kube.InCluster()
	if err != nil {
		return err
	}
	if !p.HA {
		if err := incluster.AwaitTurn(ctx, client, p.component, p.name); err != nil {
			return err
		}
		return lead(ctx, client, port)
	}
	listener, err := listenOn(port)
	if err != nil {
		return err
	}
	election := p.election(client)
	var forwarding sync.WaitGroup
	forwarding.Go(func() { lease.Forward(ctx, listener, election.Leader) })
	err = election.Run(ctx, func(ctx context.Context) error { return lead(ctx, client, kube.LeaderPort) })
	if ctx.Err() != nil {
		following, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		go election.Follow(following)
		forwarding.Wait()
	}
	return err
}

func (p controlPod) election(client *kube.Client) *lease.Election {
	return &lease.Election{
		Leases: client.Leases(), Namespace: kube.Namespace, Name: p.component, Pod: p.name,
		Address: net.JoinHostPort(os.Getenv(kube.PodIPVariable), strconv.Itoa(kube.LeaderPort)),
		Lost: func() {
			slog.Error("the Lease could not be renewed in time, so this replica stops")
			os.Exit(1) // Any orderly stop would overlap with the next leader.
		},
	}
}

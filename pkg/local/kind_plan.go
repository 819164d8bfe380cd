package local

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/local/internal/nodes"
	"fission.local/fission/pkg/local/internal/serverimage"
)

// kindPlan is what an up has to do, as far as can be known before anything is changed.
type kindPlan struct {
	record kindRecord
	// nodes is how many there will be.
	nodes         int
	create, start bool
	// program is not looked for if the user names a server image.
	program serverimage.Program
}

func (k kind) plan(ctx context.Context, options UpOptions, progress Progress) (plan kindPlan, err error) {
	if options.MetricsAddress != "" {
		return plan, fmt.Errorf("--metrics-address is for an embedded cluster\n"+
			"Leave it out: on kind, each control pod serves its metrics on port %d", kube.MetricsPort)
	}
	if plan.record, err = k.read(); err != nil {
		return plan, fmt.Errorf("%w\nStart afresh with: fission down --delete", err)
	}
	record, known := &plan.record, plan.record.Name != ""
	if !known {
		record.Name = k.newName()
	}
	var arch string
	if record.Engine, arch, err = nodes.FindEngine(ctx, record.Engine); err != nil {
		return plan, err
	}
	if options.ServerImage == "" {
		if plan.program, err = serverimage.Find(arch); err != nil {
			return plan, err
		}
	}
	existing, err := record.Nodes(ctx)
	switch {
	case err != nil:
		return plan, err
	case !known && len(existing) > 0:
		return plan, errStrayNodes(*record, existing)
	case record.Created && len(existing) > 0 && existing[0].Name == record.ControlPlane():
		plan.nodes = len(existing)
		plan.start = slices.ContainsFunc(existing, func(node nodes.Node) bool { return !node.Running })
		return plan, plan.checkExisting(ctx, options, existing[0].Running)
	case record.Created:
		progress.Notef("The nodes have been removed from %s, so the cluster starts afresh, without its functions",
			record.Engine)
	}
	if known {
		if err := k.deleteNodes(*record); err != nil {
			return plan, err
		}
	}
	plan.nodes, plan.create = 1+options.Workers, true
	return plan, plan.planNew(ctx, options)
}

func errStrayNodes(record kindRecord, existing []nodes.Node) error {
	names := make([]string, len(existing))
	for i, node := range existing {
		names[i] = node.Name
	}
	return fmt.Errorf("the kind cluster %s belongs to this FISSION_HOME, whose record of it is gone\n"+
		"Remove it, with its functions: %s rm -fv %s",
		record.Name, record.Engine, strings.Join(names, " "))
}

func (p *kindPlan) planNew(ctx context.Context, options UpOptions) error {
	if err := nodes.CheckInotify(os.DirFS("/"), p.nodes); err != nil {
		return err
	}
	router := nodes.Mapping{Host: options.Listen, Port: *options.Port, NodePort: install.RouterNodePort}
	private := nodes.Mapping{Host: "127.0.0.1"}
	// Nodes cannot publish a further port later, so they get this one whether or not HTTPS is on.
	secure := nodes.Mapping{Host: options.Listen, Port: options.HTTPS.Port, NodePort: install.HTTPSNodePort}
	ports, err := p.record.Engine.FreePorts(ctx, router, private, private, secure)
	if err != nil {
		return fmt.Errorf("%w\nStop that, or choose another port: fission up --port N", err)
	}
	secure.Port = ports[3]
	p.record.Created, p.record.Token = false, ""
	p.record.Shape = nodes.Shape{
		Image: options.NodeImage, Workers: options.Workers, APIPort: ports[1],
		Ports: []nodes.Mapping{router, {Host: private.Host, Port: ports[2], NodePort: install.ControllerNodePort}, secure},
	}
	return nil
}

// checkExisting refuses what only new nodes could honour, and what would keep these from starting.
func (p *kindPlan) checkExisting(ctx context.Context, options UpOptions, portsHeld bool) error {
	record, router := p.record, p.record.mapping(install.RouterNodePort)
	securePort := record.mapping(install.HTTPSNodePort).Port
	var fixed string
	switch {
	case router.Port != *options.Port:
		fixed = fmt.Sprintf("--port %d", router.Port)
	case router.Host != options.Listen:
		fixed = "--listen " + router.Host
	case options.HTTPS.On && securePort == 0:
		fixed = "no port for HTTPS"
	case options.HTTPS.On && securePort != options.HTTPS.Port:
		fixed = fmt.Sprintf("--https-port %d", securePort)
	case record.Workers != options.Workers && options.Workers != 0:
		fixed = fmt.Sprintf("--workers %d", record.Workers)
	case record.NodeImage() != options.NodeImage && options.NodeImage != "":
		fixed = "--node-image " + record.NodeImage()
	}
	if fixed != "" {
		return fmt.Errorf("the kind cluster was made with %s, which cannot change\n"+
			"To make it anew: fission dump --file backup, fission down --delete, "+
			"fission up, fission restore --file backup", fixed)
	}
	if !p.start {
		return nil
	}
	if !portsHeld {
		ports := append([]nodes.Mapping{{Host: "127.0.0.1", Port: record.APIPort}}, record.Ports...)
		if _, err := record.Engine.FreePorts(ctx, ports...); err != nil {
			return fmt.Errorf("%w\nThe cluster cannot move to another port, so stop that first", err)
		}
	}
	return nodes.CheckInotify(os.DirFS("/"), p.nodes)
}

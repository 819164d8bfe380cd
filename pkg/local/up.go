package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// UpOptions configure a local cluster. What is left unset stays as the last Up had it.
type UpOptions struct {
	Driver Driver `json:"driver,omitempty"`
	// Listen is the IP address of the router, by default 127.0.0.1.
	Listen string `json:"listen,omitempty"`
	// Port is the router's. Zero takes any that is free, and nil prefers 31314.
	Port *int `json:"port,omitempty"`
	// HTTPSPort is likewise the one for HTTPS, where nil prefers 443. It is remembered among the Settings.
	HTTPSPort *int `json:"-"`
	// AtBoot installs or removes a systemd service for an embedded cluster. Nil leaves that as it is.
	AtBoot *bool `json:"-"`
	server.Settings
	// TurnOff, if set, is applied last: an unset setting means "as before", and so cannot mean "off".
	TurnOff func(*server.Settings) `json:"-"`

	// The rest concerns kind alone.
	Workers        int    `json:"workers,omitempty"`
	RouterReplicas int    `json:"routerReplicas,omitempty"`
	NodeImage      string `json:"-"`
	ServerImage    string `json:"-"`

	// protocol is the api.Protocol of the program that ran Up.
	protocol int
	// ended is set for a server in this process, and gets its result.
	ended chan error
}

// Up makes the home's cluster serve this program. It creates, starts or upgrades it as needed,
// and leaves nothing behind of a new one that fails.
func (h Home) Up(ctx context.Context, given UpOptions, progress Progress) (Status, error) {
	if err := h.up(ctx, given, progress); err != nil {
		return Status{}, err
	}
	return h.Status(ctx)
}

// UpInForeground is Up with this process as the embedded server. It serves until ctx ends or Down is called, and
// then drains. It logs to standard error, and changes the working directory.
func (h Home) UpInForeground(ctx context.Context, given UpOptions, progress Progress) error {
	given.ended = make(chan error, 1)
	if err := h.up(ctx, given, progress); err != nil {
		return err
	}
	return <-given.ended
}

func (h Home) up(ctx context.Context, given UpOptions, progress Progress) error {
	if err := h.refuseContext("start"); err != nil {
		return err
	}
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return fmt.Errorf("%w\nName a folder that you can write to in FISSION_HOME", err)
	}
	unlock, err := h.lock(ctx, progress)
	if err != nil {
		return err
	}
	defer unlock()
	remembered, err := h.readState()
	if err != nil {
		return err
	}
	if err := api.CheckUpgrade(remembered.protocol); err != nil {
		return err
	}
	options, err := h.complete(ctx, given, remembered, progress)
	if err != nil {
		return err
	}
	options.protocol = api.Protocol
	// The state comes first, so that Delete finds whatever a killed Up leaves.
	if err := h.writeState(options); err != nil {
		return err
	}
	if err := h.own(options).up(ctx, options, progress); err != nil {
		if remembered.Driver != "" {
			return errors.Join(err, h.writeState(remembered))
		}
		return errors.Join(err, h.remove(context.WithoutCancel(ctx), options, progress))
	}
	return nil
}

// complete fills in the options that the user left unset.
func (h Home) complete(
	ctx context.Context, given, remembered UpOptions, progress Progress,
) (options UpOptions, err error) {
	options = install.Merge(install.Merge(options, remembered), given)
	if err := turnOff(given.TurnOff, &options.Settings); err != nil {
		return options, err
	}
	options.NodeImage, options.ServerImage = given.NodeImage, given.ServerImage
	options.AtBoot, options.ended = given.AtBoot, given.ended
	if err := completeHTTPS(&options.HTTPS, given.HTTPS); err != nil {
		return options, err
	}
	if options.HTTPS.On && remembered.Driver == "" { // An authority comes from outside, to port 80.
		options.Listen = cmp.Or(options.Listen, "0.0.0.0")
		given.Port = cmp.Or(given.Port, new(80))
	}
	options.Listen = cmp.Or(options.Listen, "127.0.0.1")
	options.Exposed = !api.IsLoopbackHost(options.Listen)
	if options.Driver, err = h.chooseDriver(ctx, given, remembered.Driver, progress); err != nil {
		return options, err
	}
	if err := h.checkAllowedPaths(options); err != nil {
		return options, err
	}
	port, err := choosePort(options.Listen, given.Port, remembered.Port, progress)
	if err != nil {
		return options, err
	}
	options.Port = &port
	options.HTTPS.Port, err = h.chooseHTTPSPort(options, given.HTTPSPort)
	if err == nil && options.HTTPS.On && !remembered.HTTPS.On {
		noteReach(options, progress)
	}
	return options, err
}

func (h Home) chooseDriver(ctx context.Context, given UpOptions, remembered Driver, progress Progress) (Driver, error) {
	wanted := cmp.Or(given.Driver, Auto)
	oneServer := given.ended != nil || given.AtBoot != nil && *given.AtBoot
	switch {
	case oneServer && (wanted == Kind || remembered == Kind):
		return "", errors.New("--foreground and --at-boot are for an embedded cluster, and kind's nodes belong to the " +
			"container engine\nLeave the flag out, or use --driver embedded in another FISSION_HOME")
	case wanted != Auto && wanted != Kind && wanted != Embedded:
		return "", fmt.Errorf("there is no driver %q: choose auto, kind or embedded", wanted)
	case wanted != Auto && remembered != "" && wanted != remembered:
		return "", fmt.Errorf("%s already holds a cluster of the %s driver\n"+
			"For a second cluster, set FISSION_HOME to another folder.\n"+
			"To replace this one: fission dump --file backup, fission down --delete, "+
			"fission up --driver %s, fission restore --file backup",
			h.Dir, remembered, wanted)
	case wanted != Auto:
		return wanted, nil
	case remembered != "":
		return remembered, nil
	case oneServer || given.HTTPS.On:
		return Embedded, nil
	}
	if blocker := kindBlocker(ctx, given); blocker != nil {
		progress.Notef("Using the embedded driver, as kind cannot run here: %s", blocker)
		return Embedded, ctx.Err()
	}
	progress.Notef("Using the kind driver, as a container engine answers. " +
		"For plain processes instead: fission up --driver embedded")
	return Kind, nil
}

func (h Home) refuseContext(verb string) error {
	if h.KubeContext == "" {
		return nil
	}
	return fmt.Errorf("only a local cluster can be told to %s, and commands go to the kubeconfig's context %q\n"+
		"Leave out --kube-context, or use: fission install, fission uninstall", verb, h.KubeContext)
}

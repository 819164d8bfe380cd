package api

import "fmt"

// Protocol numbers what the command line, the components and the routers say to each other.
// A release raises it if one of an earlier release would ignore something that matters.
const Protocol = 2

// CheckProtocol fails, and names the fix, unless this program can work with a server of that protocol.
func CheckProtocol(server int) error {
	server = max(server, 1) // The first has no number.
	switch {
	case server < Protocol:
		return fmt.Errorf("the installation is of an earlier release than this program (protocol %d, not %d)\n"+
			"Upgrade it with: fission up, or fission install", server, Protocol)
	case server > Protocol:
		return fmt.Errorf("the installation is of a later release than this program (protocol %d, not %d)\n"+
			"Use the release of fission that it runs, or a later one", server, Protocol)
	}
	return nil
}

// CheckUpgrade fails if this program would take an installation back to an earlier protocol.
func CheckUpgrade(installed int) error {
	if installed <= Protocol {
		return nil
	}
	return fmt.Errorf("a downgrade would drop settings that this program does not know: %w", CheckProtocol(installed))
}

package apphost

import (
	"math"
	"net/netip"

	"fission.local/fission/internal/procgroup"
)

// outsideAddress is the address other than loopback on which the server listens, if there is one.
func (a *app) outsideAddress() (none netip.Addr) {
	var addresses []netip.AddrPort
	for _, l := range a.ports.listening() {
		addresses = append(addresses, l.real)
	}
	if !a.redirected.Load() {
		for _, l := range procgroup.Listening() {
			addresses = append(addresses, l.Address)
		}
	}
	for _, address := range addresses {
		if address.Port() == a.chosen && !address.Addr().Unmap().IsLoopback() {
			return address.Addr()
		}
	}
	return none
}

// report tells the agent what the app's ports mean for it.
func (a *app) report() map[string]any {
	report := map[string]any{"shape": "command"}
	if a.redirected.Load() {
		return report
	}
	if a.chosen != a.port {
		report["requests"] = math.MaxInt32 // A second instance could not have the port, so this one takes all.
	}
	if a.outside.IsValid() {
		report["exposed"] = netip.AddrPortFrom(a.outside, a.chosen).String()
	}
	return report
}

package apphost

import (
	"net/netip"
	"testing"
)

func TestACommandsOwnCallsReachItsListeners(t *testing.T) {
	parse := netip.MustParseAddrPort
	var p ports
	for _, l := range []struct {
		asked    string
		onlyIPv6 bool
		port     uint16
	}{{"[::]:80", false, 20080}, {"0.0.0.0:81", false, 20081}, {"[::]:81", true, 20081}, {"192.0.2.1:82", false, 20082}} {
		asked := parse(l.asked)
		p.addListener(asked, netip.AddrPortFrom(onLoopback(asked.Addr(), l.onlyIPv6), l.port))
	}
	for asked, want := range map[string]string{
		"127.0.0.1:80": "127.0.0.1:20080", "[::1]:80": "[::ffff:127.0.0.1]:20080", "[::1]:20080": "[::ffff:127.0.0.1]:20080",
		"0.0.0.0:81": "127.0.0.1:20081", "[::1]:81": "[::1]:20081", "[::ffff:127.0.0.1]:81": "[::ffff:127.0.0.1]:20081",
		"127.0.0.1:82": "127.0.0.1:20082", "127.0.0.1:5432": "127.0.0.1:5432", "192.0.2.7:80": "192.0.2.7:80",
	} {
		if got := p.destination(parse(asked)); got != parse(want) {
			t.Errorf("%s goes to %s, want %s", asked, got, want)
		}
	}
}

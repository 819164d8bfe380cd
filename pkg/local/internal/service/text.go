package service

import (
	"fmt"
	"os"
	"strings"
	"unicode"
)

const heading = "# Written by \"fission up\", which replaces it. Make your own changes with \"systemctl edit\".\n"

const template = heading + `[Unit]
Description=Fission
%s
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=%s
Environment=%s
# A server that was told to stop, or to hand its ports to another, exits with 0.
Restart=on-failure
RestartSec=2
# The server stops its functions itself, once their requests are answered.
KillMode=mixed
TimeoutStartSec=5min
TimeoutStopSec=15min
# A function that runs out of memory must not take the others with it.
OOMPolicy=continue

[Install]
WantedBy=%s
`

// Text is the unit that runs a command, and keeps its state in a folder. Of this process's variables it takes those
// by which languages are found, and none that may hold a credential.
func (u Unit) Text(folder, program string, args ...string) (string, error) {
	if strings.ContainsAny(program, `"'\`) || strings.ContainsFunc(program+folder, unicode.IsControl) {
		return "", fmt.Errorf("systemd takes no program at %q with a home at %q\n"+
			"Move them to paths without quotes, backslashes and control characters", program, folder)
	}
	if strings.Contains(program, "/go-build") {
		return "", fmt.Errorf("%s is a temporary build\nInstall the program first, as in /usr/local/bin", program)
	}
	command := []string{quote(program)}
	for _, arg := range args {
		command = append(command, quote(strings.ReplaceAll(arg, "$", "$$")))
	}
	var variables []string
	for _, name := range []string{"PATH", "HOME", "LANG"} {
		if value := os.Getenv(name); value != "" {
			variables = append(variables, quote(name+"="+value))
		}
	}
	// A user's manager knows neither the network nor the mounts.
	needs, target := "After=basic.target", "default.target"
	if !u.User {
		needs = "Wants=network-online.target\nAfter=network-online.target\nRequiresMountsFor=" + quote(folder)
		target = "multi-user.target"
	}
	return fmt.Sprintf(template, needs, strings.Join(command, " "), strings.Join(variables, " "), target), nil
}

// quote writes one word as systemd.syntax(7) has it, with no specifier in it.
func quote(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`).Replace(word) + `"`
}

// Package service has systemd start a server at boot: as a system service for root, and otherwise as one of the user's.
package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"fission.local/fission/internal/atomicfile"
)

// Unit is one home's service.
type Unit struct {
	Name string `json:"name"`
	File string `json:"file"`
	// User is set for a unit of the user's own manager.
	User bool `json:"user,omitempty"`
}

// For chooses the unit of a home. The default home has the plain name.
func For(home string) (*Unit, error) {
	unit := &Unit{Name: fmt.Sprintf("fission-%.4x.service", sha256.Sum256([]byte(home))), User: os.Geteuid() != 0}
	if own, err := os.UserHomeDir(); err == nil && home == filepath.Join(own, ".fission") {
		unit.Name = "fission.service"
	}
	folder := "/etc"
	if unit.User {
		var err error
		if folder, err = os.UserConfigDir(); err != nil {
			return nil, err
		}
	}
	unit.File = filepath.Join(folder, "systemd", unit.manager(), unit.Name)
	if _, err := os.Lstat(unit.File); err == nil {
		if text, _ := os.ReadFile(unit.File); !strings.HasPrefix(string(text), heading) {
			return nil, fmt.Errorf("%s exists, and \"fission up\" has not written it\nRemove it, or use it with: "+
				"fission up --foreground", unit.File)
		}
	}
	return unit, nil
}

func (u Unit) manager() string {
	if u.User {
		return "user"
	}
	return "system"
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, text)
	}
	return text, nil
}

func (u Unit) systemctl(ctx context.Context, args ...string) error {
	_, err := run(ctx, "systemctl", append([]string{"--" + u.manager(), "--no-ask-password"}, args...)...)
	return err
}

// Available fails unless the unit's manager answers.
func (u Unit) Available(ctx context.Context) error {
	err := u.systemctl(ctx, "show", "--property=Version")
	if err == nil {
		return nil
	}
	advice := "Without systemd, have your supervisor run: fission up --foreground"
	if u.User {
		advice = "Log in as this user with ssh, as su and sudo do not start its systemd.\n" + advice
	}
	return fmt.Errorf("starting at boot needs systemd, which does not answer here: %w\n%s", err, advice)
}

// Install writes the unit and enables it. A server that is running goes on as it is.
func (u Unit) Install(ctx context.Context, text string) error {
	if u.User {
		if err := linger(ctx); err != nil {
			return err
		}
	}
	if written, _ := os.ReadFile(u.File); string(written) != text {
		if err := os.MkdirAll(filepath.Dir(u.File), 0o755); err != nil {
			return err
		}
		if err := errors.Join(atomicfile.WriteBytes(u.File, []byte(text)), os.Chmod(u.File, 0o644)); err != nil {
			return err
		}
	}
	return u.systemctl(ctx, "enable", u.Name) // This has the manager read the file again.
}

// linger has the user's manager run from boot to shutdown, and not only while the user is logged in.
func linger(ctx context.Context) error {
	user := strconv.Itoa(os.Getuid())
	if state, _ := run(ctx, "loginctl", "show-user", user, "--property=Linger", "--value"); state == "yes" {
		return nil
	}
	if _, err := run(ctx, "loginctl", "--no-ask-password", "enable-linger", user); err != nil {
		return fmt.Errorf("this user's services end at logout, and do not start at boot: %w\n"+
			"Change that, and try again: sudo loginctl enable-linger %s", err, user)
	}
	return nil
}

// Start returns once the server is ready. The error has the end of its log.
func (u Unit) Start(ctx context.Context) error {
	err := u.systemctl(ctx, "start", u.Name)
	if err == nil || ctx.Err() != nil {
		return err
	}
	log, _ := run(ctx, "journalctl", u.journalFlag(), "--lines=10", "--output=cat", "--no-pager")
	return fmt.Errorf("%w\n%s", err, log)
}

// Stop leaves the unit enabled.
func (u Unit) Stop(ctx context.Context) error {
	if _, err := os.Stat(u.File); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return u.systemctl(ctx, "stop", u.Name)
}

// Remove stops the unit and deletes it. It also works where the manager has gone. Lingering stays, as other services
// may need it.
func (u Unit) Remove(ctx context.Context) error {
	if _, err := os.Stat(u.File); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if u.Available(ctx) != nil {
		return os.Remove(u.File)
	}
	if err := u.systemctl(ctx, "disable", "--now", u.Name); err != nil {
		return err
	}
	return errors.Join(os.Remove(u.File), u.systemctl(ctx, "daemon-reload"))
}

// Journal is the command that shows the server's log.
func (u Unit) Journal() string { return "journalctl " + u.journalFlag() }

func (u Unit) journalFlag() string {
	if u.User {
		return "--user-unit=" + u.Name
	}
	return "--unit=" + u.Name
}

// Notifier returns what tells a supervisor of this process's state, as in sd_notify(3). It keeps the address from
// the processes that this one starts.
func Notifier() (tell func(state string)) {
	const variable = "NOTIFY_SOCKET"
	address := os.Getenv(variable)
	_ = os.Unsetenv(variable)
	return func(state string) {
		if conn, err := net.Dial("unixgram", address); err == nil {
			_, _ = conn.Write([]byte(state))
			_ = conn.Close()
		}
	}
}

package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
)

// serverLog passes on what may need attention. It is also the only sign of a failed write: the
// server answers no publisher then, and takes nothing more for that topic until it restarts.
type serverLog struct{ diskFailed context.CancelCauseFunc }

func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
func (l serverLog) Warnf(format string, v ...any)  { l.log(slog.LevelWarn, format, v) }
func (l serverLog) Errorf(format string, v ...any) { l.log(slog.LevelError, format, v) }
func (l serverLog) Fatalf(format string, v ...any) { l.log(slog.LevelError, format, v) }

func (l serverLog) log(level slog.Level, format string, values []any) {
	slog.Log(context.Background(), level, "broker: "+fmt.Sprintf(format, values...))
	for _, value := range values {
		err, _ := value.(error)
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO) {
			l.diskFailed(fmt.Errorf("the built-in broker cannot write to its disk: %w", err))
		}
	}
}

// hasSpace reports whether the disk takes a message of the largest size.
func (b *Builtin) hasSpace() bool {
	probe := filepath.Join(b.Dir, "probe")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, b.Limits.MessageBytes), 0o600) == nil
}

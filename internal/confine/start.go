package confine

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Start starts a command that has the policy's common rules and these. It fails rather than start one unconfined.
func (p *Policy) Start(command *exec.Cmd, rules Rules) error {
	if p == nil {
		return command.Start()
	}
	ruleset, err := p.Ruleset(rules)
	if err != nil {
		return err
	}
	defer ruleset.Close()
	return restricted(ruleset, command.Start)
}

// StartForker starts a command of ours whose children each enforce a Ruleset on themselves. It takes from them all
// else that Start would.
func (p *Policy) StartForker(command *exec.Cmd) error {
	if p == nil {
		return command.Start()
	}
	return restricted(nil, command.Start)
}

// Ruleset returns the descriptor that landlock_restrict_self takes.
func (p *Policy) Ruleset(rules Rules) (*os.File, error) { return p.ruleset(rules, true) }

// Within does this program's own work on files that confined processes have written, so that no link of theirs leads
// it anywhere else. The goroutines that the work starts are not confined.
func (p *Policy) Within(rules Rules, work func() error) error {
	if p == nil {
		return work()
	}
	ruleset, err := p.ruleset(rules, false)
	if err != nil {
		return err
	}
	defer ruleset.Close()
	return restricted(ruleset, work)
}

func isWritable(folder string) bool { return unix.Access(folder, unix.W_OK|unix.X_OK) == nil }

// RemoveAll also removes the folders that a process has made read-only.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // What stays in the way is reported below.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

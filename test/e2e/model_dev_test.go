package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"syscall"
)

// modelDev is "fission dev", which deploys to the stage "main".
type modelDev struct {
	running bool
	// routed is set while it has a route of its own, and leftRoute if that may have stayed: after a kill, or as
	// the app's only route.
	routed, leftRoute bool
}

var devActions = []*modelAction{
	{
		name:    "dev",
		choices: [][]string{{"at-url", "as-app"}},
		weight:  1,
		when: func(m *model, args []string) bool {
			s := m.stages["main"]
			return !m.dev.running && s.serves() && s.routed && m.folder.quality == "good" &&
				(args[0] == "as-app" || !m.folder.specs)
		},
		then: func(m *model, args []string) {
			line := "fission dev"
			if args[0] == "at-url" {
				line += " --url " + m.devPath()
				m.dev.routed = true
			}
			m.add(line+" & dev=$!; sleep 5", func(r *modelRun) error {
				r.devProcess = startPiped(r.t, r.command("exec "+line))
				return r.awaitDev("✓")
			})
			m.dev.running = true
			m.deployed(m.stages["main"], m.folder.version)
		},
	},
	{
		name:    "save",
		choices: [][]string{{"good", "broken"}},
		weight:  2,
		when: func(m *model, _ []string) bool {
			return m.dev.running && m.stages["main"].serves() && m.stages["main"].routed
		},
		then: func(m *model, args []string) {
			m.edit(args[0])
			outcome := "✗"
			if s := m.stages["main"]; args[0] == "good" {
				outcome = "✓"
				m.deployed(s, m.folder.version)
				s.earlier = nil // Saves may count as one revision.
			}
			m.add("sleep 3", func(r *modelRun) error { return r.awaitDev(outcome) })
		},
	},
	{
		name:    "quit",
		choices: [][]string{{"TERM", "KILL"}},
		weight:  1,
		when:    func(m *model, _ []string) bool { return m.dev.running },
		then: func(m *model, args []string) {
			killed := args[0] == "KILL"
			m.add("kill -"+args[0]+" $dev; wait $dev", func(r *modelRun) error {
				signal := syscall.SIGTERM
				if killed {
					signal = syscall.SIGKILL
				}
				if err := r.devProcess.cmd.Process.Signal(signal); err != nil {
					return err
				}
				if err := r.devProcess.cmd.Wait(); err != nil && !killed {
					return fmt.Errorf("fission dev: %w\n%s", err, &r.devProcess.printed)
				}
				return nil
			})
			if m.dev.routed {
				m.dev.leftRoute = killed || !m.stages["main"].routed
			}
			m.dev.running, m.dev.routed = false, false
		},
	},
}

func (m *model) devPath() string { return "/" + m.name + "-dev" }

var devOutcome = regexp.MustCompile(`(✓) (?:deployed|up to date)|(✗) not deployed`)

// awaitDev waits until dev reports its next deploy, with a ✓ or a ✗.
func (r *modelRun) awaitDev(want string) error {
	dev, got, printed := r.devProcess, "", ""
	err := retry(func() error {
		dev.mu.Lock()
		defer dev.mu.Unlock()
		printed = dev.printed.String()[dev.awaited:]
		found := devOutcome.FindStringSubmatch(printed)
		if found == nil {
			return fmt.Errorf("dev has not deployed:\n%s", printed)
		}
		got, dev.awaited = found[1]+found[2], dev.printed.Len()
		return nil
	})
	if err == nil && got != want {
		return fmt.Errorf("want %s from dev, which printed:\n%s", want, printed)
	}
	return err
}

// devDoors wants dev's route to be as closed as the app's, and to end with dev.
func (m *model) devDoors() []modelDoor {
	s := m.stages["main"]
	door := s.door(http.MethodGet, m.devPath(), mayAdmit)
	switch {
	case !m.dev.routed && !m.dev.leftRoute:
		return []modelDoor{door.wanting(mustRefuse), door.with("X-API-Key: " + s.annsKey()).wanting(mustRefuse)}
	case s.front == mustRefuse:
		door.want = mustRefuse
	case m.dev.routed && s.direct == mustAdmit:
		door.want = mustAdmit
	}
	doors := []modelDoor{door}
	if m.dev.routed && s.routed && s.front == mustRefuse {
		doors = m.withCallers(door)
	}
	if s.admin {
		doors = append(doors, s.door(http.MethodGet, m.devPath()+m.adminPath(), mustRefuse))
	}
	return doors
}

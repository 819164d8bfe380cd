package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// chaos runs commands while it kills things, and records what was acknowledged.
type chaos struct {
	*cluster
	t       *testing.T
	random  *rand.Rand
	answers map[string]string // What each function must answer.
	seen    map[int]bool      // Every process that an embedded cluster has had.
}

// step is a command, and what a function answers once it has taken effect.
type step struct {
	args             []string
	function, answer string
}

func TestKillsLoseNothingAcknowledged(t *testing.T) {
	t.Run("Embedded", func(t *testing.T) { runChaos(t, embedded.private(t), longOr(200, 20)) })
	t.Run("Kind", func(t *testing.T) { runChaos(t, kind.exclusive(t), longOr(20, 3)) })
}

// spareRounds is how many further rounds a test of interruptions may take to bring one about.
const spareRounds = 25

func runChaos(t *testing.T, c *cluster, rounds int) {
	c.needs(t, "node")
	ch := &chaos{cluster: c, t: t, random: rand.New(rand.NewPCG(7, 0)), answers: map[string]string{}, seen: map[int]bool{}}
	c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1", "--functions-per-container", "infinite")
	interrupted := 0
	// A run in which every kill missed would show nothing, so it goes on until one has hit.
	for round := 0; round < rounds || interrupted == 0; round++ {
		if round == rounds+spareRounds {
			t.Fatalf("no command was interrupted in %d rounds", round)
		}
		next := ch.nextStep(round)
		ch.noteProcesses()
		acknowledged := ch.runAndKill(next)
		ch.recover()
		if !acknowledged {
			interrupted++
			// A create that got through before the kill says so the second time.
			_, err := c.try(next.args...)
			if err != nil && !strings.Contains(err.Error(), fmt.Sprintf("function %q already exists", next.function)) {
				t.Fatalf("round %d: running it again: %v", round, err)
			}
		}
		if next.function != "" {
			ch.answers[next.function] = next.answer
		}
		ch.checkAnswers(round)
	}
	t.Logf("%d commands were interrupted", interrupted)
	for function := range ch.answers {
		c.awaitInstances(t, function, 1)
	}
	if c.driver == local.Embedded {
		ch.noteProcesses()
		c.run(t, "down")
		for pid := range ch.seen {
			eventually(t, func() error { return ended(pid) })
		}
	}
}

func (ch *chaos) nextStep(round int) step {
	function, answer := fmt.Sprint("f", ch.random.IntN(5)), fmt.Sprint("round ", round)
	source := writeFile(ch.t, "index.js", fmt.Sprintf("module.exports = () => ({status: 200, body: %q})", answer))
	_, exists := ch.answers[function]
	switch choice := ch.random.IntN(5); {
	case !exists:
		return step{
			[]string{"fn", "create", function, "--env", "node", "--code", source, "--url", "/" + ch.namespace + "/" + function},
			function, answer,
		}
	case choice == 0:
		build := filepath.Join(filepath.Dir(source), "build.sh")
		if err := os.WriteFile(build, []byte("#!/bin/sh\ncp -r \"$SRC_PKG\" \"$DEPLOY_PKG\"\n"), 0o755); err != nil {
			ch.t.Fatal(err)
		}
		return step{
			[]string{"fn", "update", function, "--src", source, "--src", build, "--buildcmd", "./build.sh"}, function, answer,
		}
	case choice == 1:
		dump := filepath.Join(filepath.Dir(source), "dump")
		ch.run(ch.t, "dump", "-n", ch.namespace, "--file", dump)
		ch.run(ch.t, "fn", "delete", function)
		return step{[]string{"restore", "--file", dump}, function, ch.answers[function]}
	case choice == 2 && ch.driver == local.Embedded:
		ch.run(ch.t, "down")
		return step{args: []string{"up"}}
	}
	return step{[]string{"fn", "update", function, "--code", source}, function, answer}
}

// runAndKill kills the command, the server or an instance at some moment of a step.
func (ch *chaos) runAndKill(next step) (acknowledged bool) {
	var targets []func()
	if next.function != "" {
		targets = ch.targets()
	}
	command := ch.command(next.args...)
	if err := command.Start(); err != nil {
		ch.t.Fatal(err)
	}
	targets = append(targets, func() { _ = command.Process.Kill() })
	time.Sleep(time.Duration(ch.random.IntN(60_000)) * time.Microsecond)
	targets[ch.random.IntN(len(targets))]()
	return command.Wait() == nil
}

// targets gives a way to kill each component, and one instance.
func (ch *chaos) targets() (targets []func()) {
	if ch.driver == local.Kind {
		for _, component := range []string{kube.Controller, kube.Executor, kube.Router} {
			pod := ch.componentPods(ch.t, component)[0]
			targets = append(targets, func() {
				kill(ch.t, pod)
				// Deleting the pod spares the test the kubelet's growing delays.
				ch.mustKubectl(ch.t, "", "delete", "pod", "-n", kube.Namespace, pod.Name, "--grace-period=1")
				ch.awaitReady(ch.t, component, "")
			})
		}
		return targets
	}
	killer := func(pid int) func() {
		return func() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			eventually(ch.t, func() error { return ended(pid) })
		}
	}
	targets = append(targets, killer(ch.status(ch.t).PID), killer(ch.status(ch.t).PID))
	for _, pod := range ch.noteProcesses() {
		if pod.Role == api.RoleSpecialized && pod.PID > 0 {
			return append(targets, killer(pod.PID))
		}
	}
	return targets
}

func (ch *chaos) noteProcesses() []api.Pod {
	client, err := local.Home{Dir: ch.home}.Connect(context.Background())
	if err != nil {
		return nil // It is down, and its processes were noted before.
	}
	live, _ := client.Live(context.Background(), "")
	for _, pod := range live.Pods {
		if pod.PID > 0 {
			ch.seen[pod.PID] = true
		}
	}
	return live.Pods
}

func (ch *chaos) recover() {
	if ch.driver != local.Embedded {
		return
	}
	if err := ch.up(); err != nil {
		ch.t.Fatal(err)
	}
}

func (ch *chaos) checkAnswers(round int) {
	var wrong error
	for function, want := range ch.answers {
		if got, err := ch.try("fn", "test", function); err != nil || got != want {
			wrong = errors.Join(wrong, fmt.Errorf("%s answers %q, and not %q: %w", function, got, want, err))
		}
		if got := ch.run(ch.t, "route", "list", "--function", function); !strings.Contains(got, "/"+function) {
			wrong = errors.Join(wrong, fmt.Errorf("%s has lost its route", function))
		}
	}
	if wrong != nil {
		ch.t.Fatalf("round %d: %v", round, wrong)
	}
}

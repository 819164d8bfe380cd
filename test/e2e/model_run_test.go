package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// modelCommand is a line for a shell, and the way in which the test runs it.
type modelCommand struct {
	line string
	run  func(*modelRun) error
}

func (m *model) add(line string, run func(*modelRun) error) {
	m.todo = append(m.todo, modelCommand{line, run})
}

// succeeds adds a line that must exit with 0.
func (m *model) succeeds(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	m.add(line, func(r *modelRun) error { return r.shell(line) })
}

// fails adds a line that must exit with 1.
func (m *model) fails(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	m.add(line+"  # must fail", func(r *modelRun) error {
		err := r.shell(line)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
			return nil
		}
		return errors.Join(fmt.Errorf("%s: want the exit code 1", line), err)
	})
}

// modelRun is one script on one cluster.
type modelRun struct {
	*model
	t       *testing.T
	cluster *cluster
	// dir holds the app's folder, in which commands run, and all else that they read and write.
	dir string
	// patience is how long it waits for work that is owed.
	patience time.Duration
	// devProcess is "fission dev", while that runs.
	devProcess *running
	// token is from the router's login.
	token string
	// secure is the cluster, while the model has https.
	secure *secureCluster
}

// modelFinding is a broken promise.
type modelFinding struct {
	// by names the check, or the action whose own command went wrong.
	by  string
	err error
	// script and commands are what had run by then.
	script   modelScript
	commands string
}

// run takes those steps of a script that are possible, on a new cluster or in a new namespace.
func (mt *modelTest) run(t *testing.T, name string, script modelScript, wait time.Duration) (found *modelFinding) {
	finished := false
	t.Run(name, func(t *testing.T) {
		t.Log(script)
		r := mt.prepare(t)
		r.patience = wait
		found = mt.follow(r, script)
		finished = true
	})
	if t.Failed() {
		t.FailNow()
	} else if !finished {
		t.SkipNow()
	}
	return found
}

func (mt *modelTest) prepare(t *testing.T) *modelRun {
	r := &modelRun{t: t, dir: t.TempDir()}
	if mt.shared {
		r.cluster = mt.backend.shared(t)
		r.model = newModel(r.cluster.namespace, r.cluster.namespace, true)
		for _, stage := range modelStages[1:] {
			r.cluster.emptyAfterwards(t, r.stages[stage].namespace)
		}
	} else {
		r.cluster = mt.backend.unstarted(t)
		r.model = newModel("shop", "default", false)
	}
	r.cluster.needs(t, "node")
	must(t, os.CopyFS(r.dir, os.DirFS("testdata/model")))
	must(t, os.Rename(filepath.Join(r.dir, "app"), filepath.Join(r.dir, r.name)))
	must(t, os.Mkdir(filepath.Join(r.dir, "bin"), 0o755))
	must(t, os.Symlink(r.cluster.program, filepath.Join(r.dir, "bin", "fission")))
	return r
}

func (mt *modelTest) follow(r *modelRun, script modelScript) *modelFinding {
	found := &modelFinding{
		commands: fmt.Sprintf(`work=$(mktemp -d); cp -R test/e2e/testdata/model/. $work; cd $work; mv app %s; cd %[1]s`+"\n",
			r.name),
	}
	// All that is still owed must arrive in the end.
	last, _ := parseModelScript("drain")
	for _, step := range append(append(modelScript{{modelAction: &modelSetup}}, script...), last...) {
		if !step.possible(r.model) {
			continue
		}
		if step.modelAction != &modelSetup {
			found.script = append(found.script, step)
		}
		mt.take(r, step, found)
		if found.err != nil {
			return found
		}
	}
	return nil
}

// take runs a step's commands while requests flow, and then the checks.
func (mt *modelTest) take(r *modelRun, step modelStep, found *modelFinding) {
	before := r.memberDoors()
	r.todo = nil
	step.then(r.model, step.args)
	if step.interrupts {
		before = nil
	}
	stopTraffic := r.startTraffic(before)
	for _, command := range r.todo {
		found.commands += command.line + "\n"
		if found.err = command.run(r); found.err != nil {
			found.by = step.name
			break
		}
	}
	traffic := stopTraffic()
	checks := append([]modelCheck{{"check-traffic", func(*modelRun) error { return traffic }}}, modelChecks...)
	for _, c := range checks {
		if found.err == nil && !mt.skip.MatchString(c.name) {
			found.by, found.err = c.name, c.check(r)
		}
	}
}

// command runs a line in the app's folder.
func (r *modelRun) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir = filepath.Join(r.dir, r.name)
	cmd.Env = r.cluster.command().Env
	cmd.Env = append(cmd.Env,
		"work="+r.dir, "PATH="+filepath.Join(r.dir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func (r *modelRun) shell(line string) error {
	if output, err := r.command(line).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, strings.TrimSpace(string(output)))
	}
	return nil
}

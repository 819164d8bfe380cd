package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

// modelActions are the commands that scripts are made of. A new feature adds a file and a line.
var modelActions = slices.Concat(
	releaseActions,
	accessActions,
	devActions,
	stageActions,
	secretActions,
	bundleActions,
	callActions,
	messageActions,
	workerActions,
	dataActions,
	keyedActions,
	lambdaActions,
	budgetActions,
	processActions,
	httpsActions,
	userActions,
	siteActions,
	workflowActions,
	clusterActions,
)

// modelChecks compare the cluster with the model after each step.
var modelChecks = []modelCheck{
	{"check-route", doorCheck((*model).routeDoors)},
	{"check-admin", doorCheck((*model).adminDoors)},
	{"check-dev", doorCheck((*model).devDoors)},
	{"check-direct", doorCheck((*model).directDoors)},
	{"check-outsider", doorCheck((*model).outsiderDoors)},
	{"check-tool", doorCheck((*model).toolDoors)},
	{"check-https", (*modelRun).checkSecureDoors},
	{"check-files", (*modelRun).checkFiles},
	{"check-processes", (*modelRun).checkProcesses},
	{"check-data", (*modelRun).checkData},
	{"check-keyed", (*modelRun).checkKeyed},
	{"check-callers", (*modelRun).checkCallersAreApart},
	{"check-site", (*modelRun).checkSite},
	{"check-runs", (*modelRun).checkRuns},
	{"check-ledger", (*modelRun).checkLedger},
	{"check-calls", (*modelRun).checkCallsAreKept},
}

type modelCheck struct {
	name  string
	check func(*modelRun) error
}

// TestModel runs random scripts of real commands, and holds the cluster to its promises after each of them.
// docs/testing.md has the variables that steer it.
func TestModel(t *testing.T) {
	t.Parallel()
	t.Run("Embedded", func(t *testing.T) {
		t.Parallel()
		newModelTest(t, embedded, 30, 2*time.Minute).search(t)
	})
	t.Run("Kind", func(t *testing.T) {
		t.Parallel()
		newModelTest(t, kind, 12, time.Minute).search(t)
	})
}

// modelTest is the settings of one search.
type modelTest struct {
	backend *backend
	// shared is set if scripts run on the backend's shared cluster, and not each on its own.
	shared bool
	// given is a script to run in place of random ones.
	given    string
	steps    int
	duration time.Duration
	seed     int
	// only and skip choose among the steps by their words. Skip also leaves out checks, by name.
	only, skip *regexp.Regexp
}

func newModelTest(t *testing.T, b *backend, steps int, duration time.Duration) *modelTest {
	b.require(t)
	if testing.Short() {
		duration /= 6
	}
	if program := os.Getenv("FISSION_MODEL_PROGRAM"); program != "" && b == embedded {
		b = &backend{driver: b.driver, program: func() (string, error) { return program, nil }}
	}
	test := &modelTest{backend: b, shared: b == kind, given: os.Getenv("FISSION_MODEL_SCRIPT"), steps: steps}
	var err error
	test.duration, err = time.ParseDuration(cmp.Or(os.Getenv("FISSION_MODEL_TIME"), duration.String()))
	must(t, err)
	test.seed, err = strconv.Atoi(cmp.Or(os.Getenv("RAPID_SEED"), strconv.Itoa(rand.IntN(1e9))))
	must(t, err)
	test.only, err = regexp.Compile(os.Getenv("FISSION_MODEL_ONLY"))
	must(t, err)
	test.skip, err = regexp.Compile(cmp.Or(os.Getenv("FISSION_MODEL_SKIP"), "^$"))
	must(t, err)
	return test
}

// search runs one script after another, each from the next seed, until the time is up or one has a finding.
func (mt *modelTest) search(t *testing.T) {
	if mt.given != "" {
		script, err := parseModelScript(mt.given)
		must(t, err)
		if found := mt.run(t, "given", script, patience); found != nil {
			t.Fatal(mt.report(t, found))
		}
		return
	}
	_, err := mt.backend.program() // Building it is no part of the time.
	must(t, err)
	seed, steps := mt.seed, 0
	for began := time.Now(); seed == mt.seed || time.Since(began) < mt.duration; seed++ {
		script := mt.generate(seed)
		if found := mt.run(t, strconv.Itoa(seed), script, patience); found != nil {
			t.Fatalf("With RAPID_SEED=%d, %s", seed, mt.report(t, found))
		}
		steps += len(script)
	}
	t.Logf("%d scripts from RAPID_SEED=%d, with %d steps, had no finding", seed-mt.seed, mt.seed, steps)
}

// report shrinks a finding's script, and prints it as commands.
func (mt *modelTest) report(t *testing.T, found *modelFinding) string {
	t.Logf("shrinking %s\n%v", found.script, found.err)
	// Lost work shows only once the wait for it ends, so a shorter wait keeps the many tries affordable.
	const wait, budget = 20 * time.Second, 5 * time.Minute
	deadline := time.Now().Add(budget)
	shrunk := shrinkFinding(found, func(script modelScript) *modelFinding {
		if time.Now().After(deadline) {
			return nil
		}
		return mt.run(t, "shrink", script, wait)
	})
	return fmt.Sprintf("%s found: %v\n\nRun it again with FISSION_MODEL_SCRIPT='%s', or paste this:\n\n%s",
		shrunk.by, shrunk.err, shrunk.script, shrunk.commands)
}

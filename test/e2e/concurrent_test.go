package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Each version of the code exports only the entrypoint of its own name, and answers with that name.
// So an answer shows that code, entrypoint and route all belong together.
func TestConcurrentAndInterruptedCommandsLeaveAFunctionWhole(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1", "--functions-per-container", "infinite")
		random, url := rand.New(rand.NewPCG(13, 0)), "/"+c.namespace+"/same"
		write := func(verb, version string, more ...string) []string {
			code := writeFile(t, "index.js", fmt.Sprintf("exports.%s = () => ({status: 200, body: %[1]q})", version))
			return slices.Concat([]string{"fn", verb, "same", "--code", code, "--entrypoint", version}, more)
		}
		began := time.Now()
		c.run(t, write("create", "first", "--url", url, "--method", "POST")...)
		live, duration, interrupted := "first", time.Since(began), 0

		rounds := longOr(400, 25)
		for round := 0; round < rounds || interrupted == 0; round++ {
			if round == rounds+spareRounds {
				t.Fatalf("no command was interrupted in %d rounds", round)
			}
			commands := make([][]string, 2+random.IntN(2))
			for i := range commands {
				switch version, choice := fmt.Sprintf("v%d_%d", round, i), random.IntN(10); {
				case live == "":
					commands[i] = write("create", version, "--url", url, "--method", "POST")
				case choice < 2:
					commands[i] = []string{"fn", "delete", "same"}
				case choice < 3:
					commands[i] = []string{"fn", "rollback", "same"}
				case choice < 6:
					commands[i] = write("update", live)
				default:
					commands[i] = write("update", version)
				}
			}
			succeeded, cutShort := runAtOnce(t, c, random, duration, commands)
			interrupted += cutShort
			// The server may still be storing the change of an interrupted command.
			eventually(t, func() (err error) {
				live, err = wholeFunction(t, c, url)
				return err
			})
			if live == "" && len(succeeded) > 0 && !slices.Contains(succeeded, "delete") {
				t.Fatalf("round %d: the function is gone after %v succeeded", round, succeeded)
			}
			if len(succeeded) > 1 && succeeded[0] == "create" {
				t.Fatalf("round %d: %d commands created the same function", round, len(succeeded))
			}
		}
		t.Logf("%d commands were interrupted", interrupted)
	})
}

// runAtOnce presses Ctrl-C during some of the commands, and returns the verbs of those that succeeded.
func runAtOnce(
	t *testing.T, c *cluster, random *rand.Rand, duration time.Duration, commands [][]string,
) (succeeded []string, interrupted int) {
	lostRace := regexp.MustCompile(`function "same" (already exists|not found|has no earlier revision|.*Superseded)`)
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, args := range commands {
		var stderr strings.Builder
		command := c.command(args...)
		command.Stderr = &stderr
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		interrupts, moment := random.IntN(3) == 0 && args[1] != "delete", 2*random.Float64()
		if interrupts {
			time.AfterFunc(time.Duration(moment*float64(duration)), func() { _ = command.Process.Signal(os.Interrupt) })
		}
		running.Go(func() {
			err := command.Wait()
			mu.Lock()
			defer mu.Unlock()
			switch code := command.ProcessState.ExitCode(); {
			case err == nil:
				succeeded = append(succeeded, args[1])
			case interrupts && (code == 130 || code == -1):
				interrupted++
			case !lostRace.MatchString(stderr.String()):
				t.Errorf("fission %s: %v\n%s", strings.Join(args, " "), err, &stderr)
			}
		})
	}
	running.Wait()
	return succeeded, interrupted
}

// wholeFunction returns the version that is live, or "" if the function is gone with all that was made for it.
func wholeFunction(t *testing.T, c *cluster, url string) (version string, _ error) {
	client := c.client(t)
	functions, functionsErr := api.Of[*api.Function](client).List(t.Context(), c.namespace)
	packages, packagesErr := api.Of[*api.Package](client).List(t.Context(), c.namespace)
	routes, routesErr := api.Of[*api.HTTPTrigger](client).List(t.Context(), c.namespace)
	switch err := errors.Join(functionsErr, packagesErr, routesErr); {
	case err != nil:
		return "", err
	case len(packages) != len(functions) || len(routes) != len(functions):
		return "", fmt.Errorf("%d functions have %d packages and %d routes", len(functions), len(packages), len(routes))
	case len(functions) == 0:
		return "", nil
	}
	version = functions[0].Spec.Package.FunctionName
	if answer, err := post(patientClient, c.routerURL+url, ""); err != nil || answer != version {
		return "", errors.Join(err, fmt.Errorf("version %s answers %q", version, answer))
	}
	return version, nil
}

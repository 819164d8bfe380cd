package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
)

// backend is a driver, with the one cluster that its tests share.
type backend struct {
	driver  local.Driver
	program func() (string, error)
	// flags go to the shared cluster's "fission up".
	flags []string
	// keptHome, if set, is a cluster that outlives the tests.
	keptHome string

	once    sync.Once
	cluster *cluster
	err     error
}

var (
	embedded = &backend{driver: local.Embedded, program: hostProgram}
	kind     = &backend{
		driver: local.Kind, program: staticProgram, flags: []string{"--router-replicas", "2"},
		keptHome: os.Getenv("FISSION_TEST_KIND_HOME"),
	}
)

var engineAnswers = sync.OnceValue(func() bool {
	return exec.Command("docker", "info").Run() == nil || exec.Command("podman", "info").Run() == nil
})

// onEachBackend runs a test as Embedded and as Kind, on the shared cluster, in a namespace of its own.
func onEachBackend(t *testing.T, test func(t *testing.T, c *cluster)) {
	t.Run("Embedded", func(t *testing.T) { test(t, embedded.shared(t)) })
	t.Run("Kind", func(t *testing.T) { test(t, kind.shared(t)) })
}

func (b *backend) require(tb testing.TB) {
	tb.Helper()
	switch {
	case b.driver != local.Kind:
	case testing.Short():
		tb.Skip("-short leaves out kind")
	case !engineAnswers():
		prereq.Missing(tb, "no container engine answers")
	}
}

// shared returns the shared cluster, with a new namespace that is emptied when the test ends.
func (b *backend) shared(tb testing.TB) *cluster {
	tb.Helper()
	b.require(tb)
	b.once.Do(func() {
		home := b.keptHome
		if home == "" {
			home = filepath.Join(scratch, string(b.driver))
		}
		if b.cluster, b.err = b.at(home); b.err == nil {
			b.err = b.cluster.up(b.flags...)
		}
	})
	if b.err != nil {
		tb.Fatal(b.err)
	}
	c := *b.cluster
	c.namespace = namespaceFor(tb)
	tb.Cleanup(func() { c.empty(tb) })
	return &c
}

// exclusive is shared, for a test that restarts a component or measures one. It must not be parallel.
func (b *backend) exclusive(tb testing.TB) *cluster {
	tb.Helper()
	tb.Setenv("FISSION_TEST_EXCLUSIVE", tb.Name()) // Setenv panics in a parallel test.
	return b.shared(tb)
}

// private starts a cluster for one test, which may stop it or kill it. The flags go to "fission up".
func (b *backend) private(tb testing.TB, flags ...string) *cluster {
	tb.Helper()
	c := b.unstarted(tb)
	if err := c.up(flags...); err != nil {
		tb.Fatal(err)
	}
	return c
}

// unstarted is an empty home. Whatever the test starts there is deleted when it ends.
func (b *backend) unstarted(tb testing.TB) *cluster {
	tb.Helper()
	b.require(tb)
	home, err := os.MkdirTemp(scratch, "")
	if err != nil {
		tb.Fatal(err)
	}
	c, err := b.at(home)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := c.remove(); err != nil {
			tb.Error(err)
		}
	})
	return c
}

func (b *backend) at(home string) (*cluster, error) {
	program, err := b.program()
	if err != nil {
		return nil, err
	}
	return &cluster{driver: b.driver, program: program, home: home, namespace: "default"}, nil
}

func (b *backend) stop() error {
	if b.cluster == nil || b.keptHome != "" {
		return nil
	}
	return b.cluster.remove()
}

package process

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/drivertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newDriver(t *testing.T, logs driver.Logs) *Driver {
	prereq.Programs(t, "node")
	d := New(Config{Dir: t.TempDir(), Logs: logs})
	t.Cleanup(d.Wait)
	return d
}

func TestContract(t *testing.T) {
	drivertest.Run(t, func(t *testing.T, logs driver.Logs) drivertest.Backend {
		return drivertest.Backend{Driver: newDriver(t, logs), Namespace: "default"}
	})
}

type crashObserver struct {
	driver.Observer
	starts atomic.Int32
	failed chan error
}

func (o *crashObserver) Started(driver.Instance) { o.starts.Add(1) }
func (*crashObserver) Exited(_, _ string)        {}
func (*crashObserver) PodsChanged()              {}
func (*crashObserver) Crowded(string)            {}

func (o *crashObserver) Failed(_ driver.Key, _ string, cause error) {
	select {
	case o.failed <- cause:
	default:
	}
}

func TestACrashLoopBacksOffAndShows(t *testing.T) {
	d, observer := newDriver(t, func([]api.LogLine) {}), &crashObserver{failed: make(chan error, 1)}
	if _, err := d.Start(t.Context(), observer); err != nil {
		t.Fatal(err)
	}
	function := &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hello"}}
	function.Spec.InvokeStrategy.ExecutionStrategy.ExecutorType = api.NewDeploy
	d.KeepReplicas(driver.Replicas{Count: 1, Load: &driver.Load{
		Function: function, Environment: environment(api.EnvironmentSpec{Runtime: api.Runtime{Builtin: api.Node}}),
		Code: api.LiteralArchive([]byte("setTimeout(process.exit, 100, 7); module.exports = () => {}")),
	}})
	select {
	case cause := <-observer.failed:
		if !strings.Contains(cause.Error(), "keeps crashing") || !strings.Contains(cause.Error(), "code 7") {
			t.Errorf("the cause is %q", cause)
		}
	case <-time.After(3 * time.Minute):
		t.Fatalf("no failure was reported in %d starts", observer.starts.Load())
	}
	if pods := d.Pods(); !slices.ContainsFunc(pods, func(pod api.Pod) bool { return pod.Reason == backingOff }) {
		t.Errorf("no pod shows the crash loop: %+v", pods)
	}
	if starts := observer.starts.Load(); starts > 6 {
		t.Errorf("there were %d starts before the pause reached %s", starts, reportedBackoff)
	}
}

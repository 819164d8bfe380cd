package pod

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

func poolOf(t *testing.T, size, waiting int) *pool {
	p := newPool(time.Hour)
	p.environment, p.size = environmentOf(t, `runtime: {builtin: node}`), size
	p.template = templates{}.pool(p.environment, p.grace)
	for i := range waiting {
		p.addWaiting(strconv.Itoa(i), &driver.Load{})
	}
	return p
}

func TestAPoolChoosesThePodThatCostsLeast(t *testing.T) {
	shared := func(p *trackedPod) { p.Annotations[sharedAnnotation] = "true" }
	usedBy := func(namespace string) change { return func(p *trackedPod) { p.tenant = namespace } }
	nameOf := func(pod *trackedPod) string {
		if pod == nil {
			return ""
		}
		return pod.Name
	}
	for name, c := range map[string]struct {
		pods          [][]change
		best, replace string
	}{
		"none is usable":              {pods: [][]change{{starting}, {outdated}, {retired}, {deleted}, {serving}, {loading}}},
		"an extra pod first":          {pods: [][]change{{}, {extra}, {}}, best: "b"},
		"one the namespace has used":  {pods: [][]change{{extra}, {usedBy("ns")}}, best: "b"},
		"never another namespace's":   {pods: [][]change{{usedBy("other")}}, replace: "a"},
		"nothing replaced needlessly": {pods: [][]change{{usedBy("other")}, {}}, best: "b"},
		"a shared pod with room":      {pods: [][]change{{shared}, {shared, serving}}, best: "b"},
		"not another's shared pod":    {pods: [][]change{{shared, serving, usedBy("other")}}},
	} {
		p := poolOf(t, 1, 0)
		best, replace := p.choose(podsOf(p.template, c.pods), replicaLoad(t))
		if nameOf(best) != c.best || nameOf(replace) != c.replace {
			t.Errorf("%s: chose %q and replaced %q", name, nameOf(best), nameOf(replace))
		}
	}
}

func TestAPoolGrowsByWhatWaitingCallsLack(t *testing.T) {
	for name, c := range map[string]struct {
		size, waiting, want int
		atOnce              int
		refused             bool
		pods                [][]change
	}{
		"the Deployment will make enough": {size: 3, waiting: 3},
		"more calls than that":            {size: 3, waiting: 5, want: 2},
		"extra pods are on their way":     {size: 1, waiting: 4, pods: [][]change{{extra, starting}}, want: 2},
		"outdated extras do not count":    {waiting: 1, pods: [][]change{{extra, outdated}}, want: 1},
		"a loading pod is not replaced":   {size: 1, waiting: 1, pods: [][]change{{loading}}, want: 1},
		"a serving pod is":                {size: 1, waiting: 1, pods: [][]change{{serving}}},
		"the Deployment is refused":       {size: 3, waiting: 2, refused: true, want: 2},
		"a bounded burst":                 {waiting: 1000, want: maxExtras},
		"a few at a time":                 {waiting: 30, atOnce: 4, pods: [][]change{{extra, starting}, {extra}}, want: 3},
	} {
		p := poolOf(t, c.size, c.waiting)
		if got := p.shortfall(podsOf(p.template, c.pods), !c.refused, c.atOnce); got != c.want {
			t.Errorf("%s: it grows by %d, want %d", name, got, c.want)
		}
	}
}

func TestAPodGoesToTheCallThatHasWaitedLongestAndCanUseIt(t *testing.T) {
	p := poolOf(t, 1, 0)
	first, second, late := replicaLoad(t), replicaLoad(t), replicaLoad(t)
	first.Key.Namespace = "other"
	p.addWaiting("first", first)
	p.addWaiting("second", second)
	pods := podsOf(p.template, [][]change{{}, {func(p *trackedPod) { p.tenant = "ns" }}})
	fresh, used := pods[0], pods[1]
	if p.owesEarlier(fresh, first) || !p.owesEarlier(fresh, second) || !p.owesEarlier(used, late) {
		t.Error("a call could pass one that came before it")
	}
	if p.owesEarlier(used, second) {
		t.Error("a pod is kept for a call that cannot use it")
	}
	p.removeWaiting("first", first)
	if p.owesEarlier(fresh, second) {
		t.Error("a pod is kept for a call that has left")
	}
}

func TestAPoolIsStuckOnlyWhenNoPodCanStart(t *testing.T) {
	for name, c := range map[string]struct {
		pods    [][]change
		refusal *podspec.Trouble
		after   time.Duration
		want    string
	}{
		"no pods yet":          {},
		"a bad image":          {pods: [][]change{{badImage}}, want: "ErrImagePull"},
		"one is only slow":     {pods: [][]change{{badImage}, {starting}}},
		"the image was fixed":  {pods: [][]change{{badImage, outdated}}},
		"no room for a moment": {pods: [][]change{{unschedulable}}},
		"no room for long":     {pods: [][]change{{unschedulable}}, after: time.Minute, want: "Unschedulable"},
		"pods are refused":     {refusal: podspec.Refusal("forbidden", time.Now()), want: "FailedCreate"},
	} {
		p, got := poolOf(t, 1, 1), ""
		p.refusal = c.refusal
		if trouble := p.stuck(podsOf(p.template, c.pods), time.Now().Add(c.after)); trouble != nil {
			got = trouble.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPoolRefillsAfterABurst(t *testing.T) {
	now := time.Now()
	ago := func(since time.Duration) change { return func(p *trackedPod) { p.lastLoad = now.Add(-since) } }
	fresh, old := []change{serving, ago(0)}, []change{serving, ago(longestBurst - time.Millisecond)}
	earlier := []change{serving, ago(time.Second)}
	for name, c := range map[string]struct {
		pods    [][]change
		waiting int
		want    time.Duration
	}{
		"one cold start":        {pods: [][]change{fresh, {}}},
		"a burst":               {pods: [][]change{fresh, fresh}, want: burstPause},
		"a call waits":          {pods: [][]change{fresh, fresh}, waiting: 1},
		"a load goes on":        {pods: [][]change{earlier, {loading, ago(time.Second)}}, want: burstPause},
		"the burst has ended":   {pods: [][]change{{serving, ago(burstPause)}, earlier}},
		"it has gone on long":   {pods: [][]change{fresh, old}, want: time.Millisecond},
		"extras need no refill": {pods: [][]change{fresh, {extra, serving, ago(0)}}},
	} {
		p := poolOf(t, 3, c.waiting)
		if got := p.refillAt(podsOf(p.template, c.pods), now).Sub(now); got != c.want {
			t.Errorf("%s: it refills in %v, want %v", name, got, c.want)
		}
	}
}

func TestAPoolOnOneMachineRefillsAFewPodsAtATime(t *testing.T) {
	now := time.Now()
	ago := func(since time.Duration) change { return func(p *trackedPod) { p.lastLoad = now.Add(-since) } }
	taken, overdue := []change{serving, ago(0)}, []change{serving, ago(longestRefill)}
	for name, c := range map[string]struct {
		pods                  [][]change
		atOnce, waiting, want int
	}{
		"a burst":                      {pods: [][]change{taken, taken, taken, taken}, atOnce: 1, want: 3},
		"more processors":              {pods: [][]change{taken, taken, taken, taken}, atOnce: 3, want: 1},
		"no bound":                     {pods: [][]change{taken, taken, taken, taken}},
		"a replacement is starting":    {pods: [][]change{taken, taken, taken, {starting}}, atOnce: 1, want: 3},
		"a replacement is yet to come": {pods: [][]change{taken, taken, taken}, atOnce: 1, want: 3},
		"a replacement runs":           {pods: [][]change{taken, taken, taken, {}}, atOnce: 1, want: 2},
		"a call waits":                 {pods: [][]change{taken, taken, taken, taken}, atOnce: 1, waiting: 1},
		"one cold start":               {pods: [][]change{taken, {starting}, {starting}, {}}, atOnce: 1},
		"some have waited long":        {pods: [][]change{overdue, overdue, taken, taken}, atOnce: 1, want: 1},
	} {
		p := poolOf(t, 4, c.waiting)
		if got := len(p.awaitingTurn(podsOf(p.template, c.pods), c.atOnce, now)); got != c.want {
			t.Errorf("%s: %d pods wait for their turn, want %d", name, got, c.want)
		}
	}
}

func TestOneLargePodDoesNotMakeAllSparesCostly(t *testing.T) {
	using := func(bytes int64) []change { return []change{func(p *trackedPod) { p.state.MemoryBytes = bytes }} }
	d, p := newOffline(t), poolOf(t, 3, 0)
	d.add(t, podsOf(p.template, [][]change{using(100 << 20), using(900 << 20), using(101 << 20)})...)
	spares := slices.Collect(maps.Values(d.Memory(nil).Spares))
	if len(spares) != 1 || spares[0].Bytes != 101<<20 {
		t.Errorf("the spares are %v, want one of 101 MiB", spares)
	}
}

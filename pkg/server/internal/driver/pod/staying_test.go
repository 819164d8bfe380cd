package pod

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/workload"
)

func appLoad(t *testing.T, changes ...func(*driver.Load)) *driver.Load {
	load := replicaLoad(t)
	load.Function, load.Code = functionOf(t, api.PoolManager, `{kind: app}`), api.LiteralArchive([]byte("first"))
	load.Function.UID, load.Environment.Spec.Version, load.Environment.Spec.Poolsize = "uid", 3, 1
	for _, change := range changes {
		change(load)
	}
	return load
}

func staysWith(load *driver.Load) change {
	return func(p *trackedPod) { p.app, p.used, p.tenant, p.state.Templates = load, true, "ns", true }
}

func TestAnAppsPodTakesOnlyItsNextStart(t *testing.T) {
	saved := func(l *driver.Load) { l.Saved = true }
	edited := func(l *driver.Load) { l.Code, l.Version = api.LiteralArchive([]byte("second")), "2" }
	variable := func(l *driver.Load) { l.Function.Spec.Env = []api.EnvVar{{Name: "MODE", Value: "other"}} }
	secret := func(l *driver.Load) { l.Secrets = []*corev1.Secret{{Data: map[string][]byte{"key": {1}}}} }
	renamed := func(l *driver.Load) { l.Key.Name = "other" }
	remade := func(l *driver.Load) { l.Function.UID = "other" }
	worker := func(l *driver.Load) { l.Task.Kind = workload.WorkerTask }
	noPool := func(l *driver.Load) { l.Environment.Spec.Poolsize = 0 }
	bare := func(p *trackedPod) { p.state.Templates = false }
	app, save := staysWith(appLoad(t)), staysWith(appLoad(t, saved))
	for name, c := range map[string]struct {
		pod  []change
		load *driver.Load
		want bool
	}{
		"a cold start":              {[]change{app}, appLoad(t), true},
		"a save":                    {[]change{save, serving}, appLoad(t, saved, edited), true},
		"a second instance":         {[]change{app, serving}, appLoad(t), false},
		"one of a save":             {[]change{save, serving}, appLoad(t, saved), false},
		"a release":                 {[]change{app}, appLoad(t, edited), false},
		"a release after saves":     {[]change{save, serving}, appLoad(t, edited), false},
		"a save beside a release":   {[]change{app, serving}, appLoad(t, saved, edited), false},
		"a save beside a load":      {[]change{save, loading}, appLoad(t, saved, edited), false},
		"a save with a new secret":  {[]change{save, serving}, appLoad(t, saved, edited, secret), false},
		"another variable":          {[]change{app}, appLoad(t, variable), false},
		"another function":          {[]change{app}, appLoad(t, renamed), false},
		"another of the same name":  {[]change{app}, appLoad(t, remade), false},
		"its worker":                {[]change{app}, appLoad(t, worker), false},
		"no pool any more":          {[]change{app}, appLoad(t, noPool), false},
		"no template":               {[]change{app, bare}, appLoad(t), false},
		"an older environment's":    {[]change{app, outdated}, appLoad(t), false},
		"one that is being deleted": {[]change{app, deleted}, appLoad(t), false},
	} {
		p := poolOf(t, 1, 0)
		if best, _ := p.choose(podsOf(p.template, [][]change{{}, c.pod}), c.load); (best.Name == "b") != c.want {
			t.Errorf("%s: chose the pod %q", name, best.Name)
		}
	}
}

func TestAPodStaysOnlyWhereATemplateDoesNoHarm(t *testing.T) {
	template := poolOf(t, 1, 0).template
	limited := func(p *trackedPod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")}
	}
	if !readyPod("a", template).mayStay(appLoad(t)) || readyPod("a", template, limited).mayStay(appLoad(t)) {
		t.Error("a pod should stay unless it has a memory limit")
	}
	for name, change := range map[string]func(*driver.Load){
		"a plain function": func(l *driver.Load) { l.Function.Spec.Kind = "" },
		"once only":        func(l *driver.Load) { l.Function.Spec.OnceOnly = true },
		"no pool":          func(l *driver.Load) { l.Environment.Spec.Poolsize = 0 },
	} {
		if readyPod("a", template).mayStay(appLoad(t, change)) {
			t.Errorf("%s: the pod stays", name)
		}
	}
}

func TestAnEmptyPodWaitsUntilItsTemplateIsOfNoUse(t *testing.T) {
	p := poolOf(t, 1, 0)
	for name, c := range map[string]struct {
		event func(o *offline, waiting, other *trackedPod)
		waits bool
	}{
		"nothing happens":           {func(*offline, *trackedPod, *trackedPod) {}, true},
		"another namespace is full": {func(o *offline, _, _ *trackedPod) { o.noteRefusal("other", "exceeded quota") }, true},
		"its namespace is full":     {func(o *offline, _, _ *trackedPod) { o.noteRefusal("ns", "exceeded quota") }, false},
		"the pool is dropped":       {func(o *offline, waiting, _ *trackedPod) { o.pools.drop(waiting.owner) }, false},
		"the environment changes": {func(o *offline, _, _ *trackedPod) {
			o.pools.keep(environmentOf(t, `runtime: {builtin: node, image: other}`), 1)
		}, false},
		"the template is dropped": {func(o *offline, waiting, _ *trackedPod) {
			o.instances.update(waiting, podagent.State{Serial: 2, Ready: true})
			o.review(waiting)
		}, false},
		"the app starts elsewhere": {func(o *offline, _, other *trackedPod) {
			o.instances.add(other, podagent.Instance{ID: "new", Function: appLoad(t).Key, Since: time.Now()})
		}, false},
		"another app starts": {func(o *offline, _, other *trackedPod) {
			o.instances.add(other, podagent.Instance{ID: "new", Function: driver.Key{Name: "other"}, Since: time.Now()})
		}, true},
	} {
		o := newOffline(t)
		o.pools.keep(p.environment, 1)
		pods := podsOf(o.pools.pools[api.KeyOf(p.environment)].template, [][]change{{staysWith(appLoad(t))}, {}})
		o.add(t, pods...)
		o.review(pods[0])
		c.event(o, pods[0], pods[1])
		if pods[0].retired == c.waits {
			t.Errorf("%s: retired is %v", name, pods[0].retired)
		}
	}
}

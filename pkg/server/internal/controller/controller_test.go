package controller_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
)

type rig struct {
	*testing.T
	*api.Client
	store    store.Store
	warnings []string
}

// pickyPolicy warns of pull secrets and refuses Go.
type pickyPolicy struct{ driver.Policy }

func (pickyPolicy) Builtin(*api.Environment) api.Builtin { return "" }

func (pickyPolicy) Admit(obj api.Object, _ *api.Environment) ([]string, error) {
	environment, ok := obj.(*api.Environment)
	switch {
	case ok && environment.Spec.Runtime.Builtin == api.Go:
		return nil, errors.New("no Go here")
	case ok && environment.Spec.ImagePullSecret != "":
		return []string{"nothing is pulled here"}, nil
	}
	return nil, nil
}

func newRig(t *testing.T, adjust ...func(*controller.Config)) *rig {
	s, cache := storetest.New(t)
	archives, err := archive.New(archive.Config{Dir: t.TempDir(), MaxBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	config := controller.Config{
		Limits: limits.Default(), Store: s, Cache: cache, Policy: pickyPolicy{}, Archives: archives,
		Logs: logs.New(t.Context(), t.TempDir(), 1<<20, cache), Revisions: revision.NewRecorder(s, cache),
		Publisher: &publisher{}, Journal: statefile.File{Folder: statefile.Local(t.TempDir()), Name: "undo"},
	}
	for _, change := range adjust {
		change(&config)
	}
	c := controller.New(config)
	c.PurgeState(t.Context())
	var background sync.WaitGroup
	background.Go(func() { c.MarkUnaccepted(t.Context()) })
	background.Go(func() { c.MarkProtected(t.Context()) })
	background.Go(func() { config.Revisions.Run(t.Context()) })
	server := httptest.NewServer(apiserver.New(apiserver.Tokens{User: "token"}, c.Routes(t.Context())))
	t.Cleanup(func() { server.Close(); background.Wait() })
	r := &rig{T: t, store: s}
	r.Client = &api.Client{URL: server.URL, Token: "token", Warn: func(warning string) {
		r.warnings = append(r.warnings, warning)
	}}
	return r
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func madeFor(function, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{api.OwnerAnnotation: function}}
}

func environment(name string, builtin api.Builtin) *api.Environment {
	return &api.Environment{ObjectMeta: named(name), Spec: api.EnvironmentSpec{Runtime: api.Runtime{Builtin: builtin}}}
}

func packageOf(meta metav1.ObjectMeta, code string) *api.Package {
	return &api.Package{ObjectMeta: meta, Spec: api.PackageSpec{
		Environment: api.Reference{Name: "node"}, Deployment: api.LiteralArchive([]byte(code)),
	}}
}

func function(name, pkg string) *api.Function {
	fn := &api.Function{ObjectMeta: named(name)}
	fn.Spec.Environment.Name, fn.Spec.Package.PackageRef.Name = "node", pkg
	return fn
}

func route(meta metav1.ObjectMeta, url string, target api.Target, methods ...string) *api.HTTPTrigger {
	return &api.HTTPTrigger{ObjectMeta: meta, Spec: api.HTTPTriggerSpec{
		RelativeURL: url, Methods: methods, FunctionReference: api.FunctionReference{
			Name: target.Function, Revision: target.Revision,
		},
	}}
}

func (r *rig) create(objects ...api.Object) (err error) {
	for _, obj := range objects {
		_, createErr := r.Objects(api.KindOf(obj)).Create(r.Context(), obj)
		err = errors.Join(err, createErr)
	}
	return err
}

func (r *rig) update(obj api.Object) error {
	_, err := r.Objects(api.KindOf(obj)).Update(r.Context(), obj)
	return err
}

func (r *rig) names(kind api.Kind) (names []string) {
	objects, err := r.Objects(kind).List(r.Context(), "")
	r.want(err, "<nil>")
	for _, obj := range objects {
		names = append(names, obj.GetName())
	}
	return names
}

func (r *rig) want(got any, want string) {
	r.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		r.Errorf("got %q, want %q", fmt.Sprint(got), want)
	}
}

var hello = api.Target{Function: "hello"}

func TestRefusalsNameTheCauseAndStoreNothing(t *testing.T) {
	r := newRig(t)
	r.want(r.create(environment("python", api.Python)), "<nil>")
	wrongSum := packageOf(named("p"), "")
	wrongSum.Spec.Deployment = api.Archive{URL: "ftp://example.com/a.zip"}
	for want, obj := range map[string]api.Object{
		`"python" already exists`:           environment("python", api.Node),
		"lower-case letters":                environment("Node_JS", api.Node),
		"no Go here":                        environment("go", api.Go),
		"is never closed":                   route(named("r"), "/users/{id", hello),
		"the router itself":                 route(named("r"), "/fission-function/x", hello),
		"http or https":                     wrongSum,
		"zip":                               packageOf(named("p"), "PK\x03\x04 and no more"),
		"a literal holds at most":           packageOf(named("p"), strings.Repeat("x", 300<<10)),
		"1572864 bytes (--max-object-size)": packageOf(named("p"), strings.Repeat("x", 1200<<10)),
	} {
		r.want(r.create(obj), want)
	}
	_, err := r.Objects(api.KindEnvironment).Create(t.Context(), environment("tried", api.Node), api.DryRun)
	r.want(fmt.Sprint(err, r.names(api.KindEnvironment), r.names(api.KindPackage), r.names(api.KindHTTPTrigger)),
		"<nil> [python] [] []")

	_, err = api.Of[*api.Environment](r.Client).Get(t.Context(), "default", "pyhton")
	r.want(fmt.Sprint(apierrors.IsNotFound(err), err),
		`true environment "pyhton" not found in namespace "default". Did you mean "python"?`)
	r.Token = "guess"
	_, err = r.Info(t.Context())
	r.want(err, "needs the installation's token")
}

func TestOnlyOneOfConflictingRoutesIsAdmitted(t *testing.T) {
	r := newRig(t)
	r.Warn = nil
	var admitted atomic.Int32
	var creates sync.WaitGroup
	for i := range 8 {
		creates.Go(func() {
			if r.create(route(named(fmt.Sprint("r", i)), fmt.Sprintf("/users/{id%d}", i), hello, "GET", "PUT")) == nil {
				admitted.Add(1)
			}
		})
	}
	creates.Wait()
	first := r.names(api.KindHTTPTrigger)[0]
	r.want(admitted.Load(), "1")
	r.want(r.update(route(named(first), "/users/{id}", hello, "GET")), "<nil>")
	r.want(r.create(route(named("other"), "/users/{id}", hello, "get")),
		`route "`+first+`" in namespace "default" already serves GET`)
	r.want(r.create(route(named("other"), "/users/{id}", hello, "PUT")), "<nil>")
}

func TestWhatWasMadeForAFunctionGoesWithIt(t *testing.T) {
	r := newRig(t)
	r.want(r.create(environment("node", api.Node), packageOf(madeFor("hello", "one"), "1"),
		packageOf(madeFor("hello", "two"), "2"), function("hello", "one"),
		route(madeFor("hello", "own"), "/own", hello), route(named("kept"), "/kept", hello)), "<nil>")
	r.want(r.Objects(api.KindEnvironment).Delete(t.Context(), "default", "node"), `used by function "hello"`)
	r.want(r.update(function("hello", "two")), "<nil>")
	r.want(r.names(api.KindPackage), "[two]")

	r.want(r.create(function("sharer", "two")), "<nil>")
	r.want(r.Objects(api.KindFunction).Delete(t.Context(), "default", "hello"), "<nil>")
	r.want(fmt.Sprint(r.names(api.KindPackage), r.names(api.KindHTTPTrigger), r.names(api.KindFunctionRevision)),
		"[two] [kept] [sharer.v1]")
	r.want(r.Objects(api.KindFunction).Delete(t.Context(), "default", "sharer"), "<nil>")
	r.want(fmt.Sprint(r.names(api.KindPackage), r.warnings), "[] []")
}

func TestUsingFindsWhatNamesAnObjectAndNothingElse(t *testing.T) {
	r := newRig(t)
	elsewhere := route(metav1.ObjectMeta{Namespace: "other", Name: "namesake"}, "/namesake", hello)
	r.want(r.create(packageOf(named("p"), "1"), packageOf(named("q"), "2"), function("hello", "p"),
		function("sharer", "p"), function("apart", "q"), elsewhere,
		route(named("plain"), "/plain", hello), route(named("pin"), "/pin", api.Target{Function: "hello", Revision: 1}),
		route(named("apart"), "/apart", api.Target{Function: "apart"})), "<nil>")
	using := func(kind api.Kind, used api.Object) (names []string) {
		objects, err := r.Objects(kind).Using(t.Context(), used)
		r.want(err, "<nil>")
		for _, obj := range objects {
			names = append(names, obj.GetName())
		}
		return names
	}
	r.want(using(api.KindFunction, packageOf(named("p"), "")), "[hello sharer]")
	r.want(using(api.KindHTTPTrigger, function("hello", "")), "[pin plain]")
	r.want(using(api.KindFunctionRevision, function("hello", "")), "[hello.v1]")
	r.want(using(api.KindHTTPTrigger, function("sharer", "")), "[]")
	r.want(r.update(function("sharer", "q")), "<nil>")
	r.want(using(api.KindFunction, packageOf(named("p"), "")), "[hello]")
	_, err := r.Objects(api.KindFunction).Using(t.Context(), &api.Package{})
	r.want(err, "takes a kind and a name")
}

func TestPausedListsOnlyWhatIsPausedNow(t *testing.T) {
	r := newRig(t)
	timer := func(namespace, name string, pause api.Pause) *api.TimeTrigger {
		made := &api.TimeTrigger{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		made.Spec.Cron, made.Spec.FunctionReference.Name = "@hourly", "hello"
		api.SetPause(made, pause)
		return made
	}
	paused := func(namespace string) (names []string) {
		timers, err := r.Objects(api.KindTimeTrigger).Paused(t.Context(), namespace)
		r.want(err, "<nil>")
		for _, obj := range timers {
			names = append(names, obj.GetName())
		}
		return names
	}
	r.want(r.create(timer("default", "runs", api.NotPaused), timer("default", "stopped", api.PausedByUser),
		timer("other", "restored", api.PausedByRestore)), "<nil>")
	r.want(paused(""), "[stopped restored]")
	r.want(paused("other"), "[restored]")
	r.want(r.update(timer("default", "stopped", api.NotPaused)), "<nil>")
	r.want(paused("default"), "[]")
	_, err := r.Objects(api.KindSecret).Paused(t.Context(), "")
	r.want(err, "is for functions, timers and queue triggers")
}

func TestTheLastTenRevisionsAndPinnedOnesAreKept(t *testing.T) {
	r := newRig(t)
	r.want(r.create(packageOf(named("p"), "1"), function("hello", "p"),
		route(named("pin"), "/pin", api.Target{Function: "hello", Revision: 1})), "<nil>")
	for i := 2; i <= 13; i++ {
		r.want(errors.Join(r.update(packageOf(named("p"), fmt.Sprint(i))), r.update(function("hello", "p"))), "<nil>")
	}
	r.want(strings.ReplaceAll(fmt.Sprint(r.names(api.KindFunctionRevision)), "hello.v", ""), "[1 10 11 12 13 4 5 6 7 8 9]")
	pinned, _ := api.Of[*api.FunctionRevision](r.Client).Get(t.Context(), "default", "hello.v1")
	r.want(string(pinned.Spec.Package.Deployment.Literal), "1")
	r.want(r.update(pinned), "cannot be changed")
}

func TestWhatIsNotHonouredIsSaidTwice(t *testing.T) {
	r := newRig(t)
	partly := environment("partly", api.Node)
	partly.Spec.ImagePullSecret = "registry"
	r.want(fmt.Sprint(r.create(partly), r.warnings), "<nil> [nothing is pulled here]")
	_, _ = r.store.Create(t.Context(), environment("invalid", "cobol"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reasons := map[string]string{}
	for change, err := range api.Of[*api.Environment](r.Client).Watch(ctx, "") {
		if err != nil {
			t.Fatal(err)
		} else if change.Type == watch.Bookmark {
			continue
		}
		if accepted := meta.FindStatusCondition(change.Object.Status.Conditions, api.ConditionAccepted); accepted != nil {
			reasons[change.Object.Name] = accepted.Reason
		}
		if len(reasons) == 2 {
			break
		}
	}
	r.want(reasons, "map[invalid:Invalid partly:PartlySupported]")
}

func TestVariablesThatWaitForABuildAreWarnedOf(t *testing.T) {
	r, pkg, fn := newRig(t), packageOf(named("code"), "one"), function("hello", "code")
	r.want(r.create(environment("node", api.Node), pkg, fn), "<nil>")
	pkg.Spec.Source, pkg.Status.BuildStatus = api.LiteralArchive([]byte("two")), api.BuildFailed
	fn.Spec.Concurrency = 2
	r.want(errors.Join(r.update(pkg), r.update(fn)), "<nil>")
	r.want(len(r.warnings), "0")
	fn.Spec.Env = []api.EnvVar{{Name: "MODE", Value: "new"}}
	r.want(r.update(fn), "<nil>")
	r.want(r.warnings, `once package "code" is built`)
}

func TestAWriteThatARouterLagsBehindFails(t *testing.T) {
	r := newRig(t, func(config *controller.Config) {
		config.Publisher = &publisher{failure: errors.New("router b has not acknowledged it")}
	})
	r.want(r.create(function("hello", "p")), `the change is stored, but not yet served everywhere: router b`)
}

func TestTheExecutorHasSeenAPackageBeforeAFunctionCanSwitchToIt(t *testing.T) {
	executor := &publisher{}
	r := newRig(t, func(config *controller.Config) { config.Publisher = executor })
	r.want(r.create(packageOf(named("unused"), "one")), "<nil>")
	r.want(executor.calls(), "sync Package/default/unused")
}

func TestASecretsValuesComeOnlyFromGet(t *testing.T) {
	r := newRig(t)
	secret := &corev1.Secret{ObjectMeta: named("s"), StringData: map[string]string{"key": "hunter2"}}
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}
	r.want(r.create(secret), "<nil>")
	secrets := api.Of[*corev1.Secret](r.Client)
	got, _ := secrets.Get(t.Context(), "default", "s")
	r.want(string(got.Data["key"]), "hunter2")
	list, _ := secrets.List(t.Context(), "")
	r.want(fmt.Sprint(list[0].Data, list[0].Annotations), "map[key:[]] map[]")
	for change := range secrets.Watch(t.Context(), "") {
		r.want(fmt.Sprint(change.Object.Data, change.Object.Annotations), "map[key:[]] map[]")
		break
	}
}

func TestAnArchiveInUseCannotBeDeleted(t *testing.T) {
	r := newRig(t)
	info, err := r.UploadArchive(t.Context(), strings.NewReader("code"), "")
	pkg := packageOf(named("p"), "")
	pkg.Spec.Deployment = api.StoredArchive(info.ID)
	r.want(errors.Join(err, r.create(pkg)), "<nil>")
	r.want(r.DeleteArchive(t.Context(), info.ID), `used by package "p"`)
	r.want(errors.Join(r.Objects(api.KindPackage).Delete(t.Context(), "default", "p"),
		r.DeleteArchive(t.Context(), info.ID)), "<nil>")
	_, err = r.KeepArchive(t.Context(), info.ID)
	r.want(apierrors.IsNotFound(err), "true")
}

func TestTheWorkflowProxyPassesAllButOurCredential(t *testing.T) {
	workflows := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s token=%q", r.Method, r.RequestURI, body, r.Header.Get(api.TokenHeader))
	}))
	defer workflows.Close()
	for address, want := range map[string]string{
		workflows.URL + "/base/": `PATCH /base/a%2Fb//c?x=1;y&x=2 body token=""`, "": "--workflow-url",
	} {
		r := newRig(t, func(config *controller.Config) { config.WorkflowURL = address })
		request, _ := web.Peer{URL: r.URL, Token: r.Token}.NewRequest(t.Context(), http.MethodPatch,
			"/proxy/workflows-apiserver/a%2Fb//c?x=1;y&x=2", strings.NewReader("body"))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		r.want(string(body), want)
	}
}

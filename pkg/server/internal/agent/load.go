package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// loadError is a runtime's explanation of why code does not load.
type loadError struct {
	message, needs string
	stale          bool
}

func (e *loadError) Error() string { return e.message }

// Load gives a function a process of its own, and returns once that takes requests. The id
// labels its log lines. The instance outlives ctx.
func (a *Agent) Load(ctx context.Context, id string, load *workload.Load) (*Instance, error) {
	if err := a.host.track(); err != nil {
		return nil, err
	}
	defer a.host.running.Done()
	a.host.loads.Add(1)
	defer func() { time.AfterFunc(refillPause, func() { a.host.loads.Add(-1) }) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.host.ctx, cancel)()

	missing := slices.Clone(a.runtime.Libraries)
	for {
		instance, err := a.load(ctx, id, load)
		failure, _ := errors.AsType[*loadError](err)
		at := slices.IndexFunc(missing, func(l descriptor.Library) bool { return failure != nil && l.Name == failure.needs })
		if at < 0 {
			return instance, err
		}
		if err := a.supply(ctx, missing[at], load); err != nil {
			return nil, fmt.Errorf("%w\n%w", failure, err)
		}
		missing = slices.Delete(missing, at, at+1)
	}
}

func (a *Agent) load(ctx context.Context, id string, load *workload.Load) (*Instance, error) {
	if t := a.templateFor(ctx, load); t != nil {
		if instance, err := a.loadFromTemplate(ctx, id, load, t); !errors.Is(err, errStaleTemplate) {
			return instance, err
		}
	}
	return a.loadWith(ctx, id, load, nil)
}

// loadWith takes nil for a plain start.
func (a *Agent) loadWith(ctx context.Context, id string, load *workload.Load, t *template) (*Instance, error) {
	began := time.Now()
	var prepared *prepared
	var err error
	if t == nil {
		prepared, err = a.prepare(ctx, load, nil)
	} else {
		prepared, err = t.prepare(ctx, load)
	}
	if err != nil {
		return nil, err
	}
	request, code, own := prepared.request, prepared.code, prepared.folders
	placing := time.Since(began)
	instance, err := a.processFor(ctx, prepared, t)
	if err != nil {
		prepared.release()
		return nil, err
	}
	began = time.Now()
	instance.atExit(prepared.release)
	instance.prepareTask(load)
	instance.output.assign(api.LogLine{
		Namespace: load.Function.Namespace, Function: load.Function.Name, FunctionUID: request.UID,
		Pod: cmp.Or(a.host.config.Pod, instance.Name), Instance: id, Process: load.Task.Process,
	}, request.UID, a.host.adviceFor(own))
	if failure := instance.load(ctx, request); failure != nil {
		if advice := a.host.adviceFor(own)(failure.message); !strings.Contains(failure.message, advice) {
			failure.message += "\nfission: " + advice
		}
		// Paths are shown as they are in the package.
		asURL := url.URL{Scheme: "file", Path: code.dir + "/"}
		shorten := strings.NewReplacer(asURL.String(), "", asURL.Path, "")
		failure.message = request.WithAdvice(shorten.Replace(failure.message))
		return nil, failure
	}
	instance.Startup = placing + time.Since(began)
	if err := a.host.guardExposed(instance, load); err != nil {
		return nil, err
	}
	a.learn(load, prepared, instance)
	return instance, nil
}

const (
	secretsVariable = "FISSION_SECRETS_DIR"
	configsVariable = "FISSION_CONFIGS_DIR"
	codeVariable    = "FISSION_CODE_DIR"
)

// missingFolders returns advice for code that opens Fission's folders where a host cannot provide them.
func (h *Host) missingFolders() map[string]string {
	if h.config.SecretsDir != "" {
		return nil
	}
	advice := map[string]string{}
	for folder, variable := range map[string]string{
		"/secrets": secretsVariable, "/configs": configsVariable,
		"/userfunc/deployarchive": codeVariable, "/userfunc/user": codeVariable,
	} {
		advice[folder] = "Only a pod that holds one function has " + folder +
			". Use the folder that the variable " + variable + " names, which works everywhere."
	}
	return advice
}

func (h *Host) newLoadRequest(load *workload.Load, code *tree, private string) *descriptor.Load {
	spec, variables := &load.Function.Spec, variablesOf(load)
	variables[secretsVariable] = cmp.Or(h.config.SecretsDir, filepath.Join(private, "secrets"))
	variables[configsVariable] = cmp.Or(h.config.ConfigsDir, filepath.Join(private, "configs"))
	variables[codeVariable] = code.dir
	var debug *gohost.Debug
	if spec.Debug != (api.Debug{}) {
		debug, variables[gohost.DebugVariable] = new(gohost.Debug(spec.Debug)), strconv.Itoa(spec.Debug.Port)
	}
	return &descriptor.Load{
		UID: string(load.Function.UID), Path: code.path, Root: code.dir, Folders: code.folders,
		Entrypoint: spec.Package.FunctionName, Kind: string(spec.Kind), Command: spec.Command,
		StartSeconds: int64(spec.StartTimeout().Seconds()), TimeoutSeconds: int64(spec.Timeout().Seconds()),
		Variables: variables, MissingFolders: h.missingFolders(), Debug: debug,
		Requests: max(load.RequestsPerInstance, 1), LambdaRequests: max(spec.RequestsPerPod, 1),
		BodyBytes: h.config.Limits.BodyBytes, Task: taskOf(load), Limited: spec.RequestsPerPod > 0,
	}
}

// processFor takes a spare if one will do, and otherwise starts a process at once.
func (a *Agent) processFor(ctx context.Context, p *prepared, t *template) (*Instance, error) {
	if t != nil {
		return t.start(p)
	}
	request, own := p.request, p.folders
	if a.suitsSpare(request) {
		if spare, err := a.takeSpareFor(own); spare != nil {
			return spare, err
		}
	}
	return a.startProcess(ctx, request, own)
}

// load makes the load call. After a failure, the process is gone and its output delivered.
func (i *Instance) load(ctx context.Context, request *descriptor.Load) *loadError {
	interrupt := context.AfterFunc(ctx, i.group.Kill)
	// A process that cannot be written to has ended, which is reported below.
	_ = json.NewEncoder(i.control).Encode(request)
	answer := <-i.loaded
	interrupted := !interrupt()
	i.imports = answer.Imports
	if answer.Loaded && !interrupted {
		i.Requests, i.Shape, i.exposed = cmp.Or(answer.Requests, request.Requests), answer.Shape, answer.Exposed
		return nil
	}
	if answer.Error != "" {
		i.group.Kill()
	}
	select {
	case <-i.done:
	case <-ctx.Done():
		i.group.Kill()
		<-i.done
	}
	var cause string
	switch {
	case answer.Error != "":
		return &loadError{answer.Error, answer.Needs, answer.Stale}
	case !interrupted:
		cause = "the function's process " + i.ending + " while loading"
	case request.Command != "":
		cause = fmt.Sprintf("the function's server had not begun to listen on $PORT (%v)", context.Cause(ctx))
	default:
		cause = fmt.Sprintf("the function's code had not finished loading (%v)", context.Cause(ctx))
	}
	return &loadError{message: i.output.explain(cause)}
}

package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/appdata"
	"fission.local/fission/pkg/server/internal/workload"
)

// templatePatience bounds each wait for a template's process, which runs an app's dependencies and so may do anything.
const templatePatience = 20 * time.Second

// errStaleTemplate has a load repeated without its template.
var errStaleTemplate = errors.New("the template does not fit the app")

// template is an interpreter that has imported one app's dependencies, with that app's variables and confinement.
// Python's forks any number of instances. Node's is a spare, and becomes one.
//
// Modules know their paths, so a template serves one folder of code. Under "fission dev" that is a tree with only the
// dependencies in it, which the next save completes.
type template struct {
	id    string
	slot  slot
	model *model
	// stop ends it, but not the instances that it has started.
	stop context.CancelFunc
	// used is guarded by the mutex of templates.
	used time.Time

	// made closes once the fields below are set. Without a forker or a spare, it has failed.
	made   chan struct{}
	forker *forker
	spare  *Instance
	// lock is the spare's copy of the lock on the app's data, which it does not hold yet.
	lock *os.File
	// code is nil for an app that keeps its writes. If it is ahead, it has only dependencies.
	code  *tree
	ahead bool
	// dependencies is their digest, if the template is for the next save.
	dependencies string
	// The private folders of its instances are inside its own, and so are the temporary ones that no tree has.
	folders    folders
	appFolders []string
	files      stamps
	saves      time.Duration
}

// make returns once the template can start an instance. Its process then lasts until ctx ends.
func (t *template) make(ctx context.Context) error {
	release, err := t.makeFolders(ctx)
	imports := t.model.imports
	var ended <-chan struct{}
	for err == nil {
		var answer report
		began := time.Now()
		answer, ended, err = t.launch(ctx, imports)
		if err == nil && len(answer.Refused) == 0 {
			t.files, t.saves = stampFiles(answer.Files), time.Since(began)
			break
		}
		t.discardProcess()
		rest := slices.DeleteFunc(slices.Clone(imports), func(name string) bool {
			return slices.Contains(answer.Refused, name)
		})
		if err == nil && (len(rest) == 0 || len(rest) == len(imports)) {
			err = errors.New("none of its imports is safe")
		}
		imports = rest
	}
	if err != nil {
		release()
		return err
	}
	t.slot.agent.host.running.Go(func() {
		select {
		case <-ctx.Done():
			t.retire()
		case <-ended:
			t.slot.agent.host.templates.drop(t)
		}
		<-ended
		release()
	})
	return nil
}

// makeFolders also returns release beside an error.
func (t *template) makeFolders(ctx context.Context) (release func(), err error) {
	host, m := t.slot.agent.host, t.model
	t.folders, t.appFolders = m.folders, m.request.Folders
	own := []string{filepath.Join(host.scratch, "private", rand.String(12))}
	release = func() {
		closeFiles(t.lock)
		for _, folder := range own {
			_ = removeAll(folder)
		}
		if t.code != nil {
			host.code.release(t.code)
		}
	}
	if m.load.Saved {
		if t.dependencies, err = host.digestDependencies(ctx, m.load); err != nil {
			return release, err
		}
	}
	switch options := t.slot.agent.treeOptionsFor(m.load); {
	case m.request.Lock != nil:
		t.folders.temporary = host.code.newTemporary()
		own = append(own, t.folders.temporary)
		t.lock, err = os.Open(m.request.Lock.Name())
	case m.load.Saved && len(m.folders.further) == 0: // A framework's caches come with the rest of the code.
		t.ahead = true
		t.code, err = host.code.acquireAhead(ctx, m.load, options)
	default:
		t.code, err = host.code.acquire(ctx, m.load, options, false)
	}
	if err != nil {
		return release, err
	}
	if t.code != nil {
		t.folders, t.appFolders = t.code.processFolders(), nil
		for _, folder := range m.request.Folders {
			inside, _ := filepath.Rel(m.request.Root, folder)
			t.appFolders = append(t.appFolders, filepath.Join(t.code.dir, inside))
		}
	}
	t.folders.private = own[0]
	if host.config.Confinement != nil && t.slot.agent.runtime.Interpreter.Forks {
		t.folders.sockets = host.sockets.newPathIn(host.sockets.path)
		own = append(own, t.folders.sockets)
	}
	for _, folder := range append(t.folders.movable(), t.folders.sockets) {
		if folder != "" {
			err = errors.Join(err, os.MkdirAll(folder, 0o700))
		}
	}
	return release, err
}

// launch starts the process, and returns what that says of its imports, and what closes when it has ended.
func (t *template) launch(ctx context.Context, imports []string) (answer report, ended <-chan struct{}, err error) {
	a, order := t.slot.agent, descriptor.Template{Folders: t.appFolders, Imports: imports}
	argv, err := a.commandLine(ctx, nil)
	if err != nil {
		return answer, nil, err
	}
	argv, variables := append(argv, "template"), environ(a.currentVariables(), variablesOf(t.model.load))
	var ready <-chan struct{}
	var said *report
	var output *output
	if a.runtime.Interpreter.Forks {
		if t.forker, err = a.host.startForker(argv, variables, t.appFolders[0], a.host.confined(t.folders, "")); err != nil {
			return answer, nil, err
		}
		_ = json.NewEncoder(t.forker.control).Encode(order) // A process that cannot be written to has ended.
		ready, ended, said, output = t.forker.ready, t.forker.done, &t.forker.readiness, t.forker.output
	} else {
		launch := a.host.execute(argv, variables, t.appFolders[0], true, t.lock, t.folders)
		if t.spare, err = a.host.start(a.environment, launch); err != nil {
			return answer, nil, err
		}
		_ = json.NewEncoder(t.spare.control).Encode(order)
		ready, ended, said, output = t.spare.ready, t.spare.done, &t.spare.readiness, t.spare.output
	}
	select {
	case <-ready:
		return *said, ended, nil
	case <-ended:
		return answer, ended, errors.New(output.explain("its process ended"))
	case <-time.After(templatePatience):
		return answer, ended, fmt.Errorf("its imports took more than %v", templatePatience)
	case <-ctx.Done():
		return answer, ended, ctx.Err()
	}
}

// discardProcess is for one that has started no instance.
func (t *template) discardProcess() {
	if t.forker != nil {
		t.forker.group.Kill()
		<-t.forker.done
	} else if t.spare != nil {
		t.spare.group.Kill()
		<-t.spare.done
	}
	t.forker, t.spare = nil, nil
}

func (t *template) retire() {
	if t.forker != nil {
		t.forker.retire()
	} else if t.spare.claim() {
		t.spare.group.Kill()
	}
}

func (t *template) pid() int {
	if t.forker != nil {
		return t.forker.group.PID
	}
	return t.spare.PID
}

// isSpent reports whether its first instance is also its last.
func (t *template) isSpent() bool { return t.spare != nil || t.model.load.Saved }

// giveFolders puts an instance's own folders where the template's confinement reaches them.
func (t *template) giveFolders(own *folders) {
	own.private = filepath.Join(t.folders.private, rand.String(12))
	if t.code == nil && own.temporary != "" {
		own.temporary = filepath.Join(t.folders.temporary, rand.String(4))
	}
}

// prepare puts a load's code in place. Comparing its dependencies takes about as long, so that is done meanwhile.
func (t *template) prepare(ctx context.Context, load *workload.Load) (*prepared, error) {
	same := make(chan bool, 1)
	go func() { same <- t.hasDependenciesOf(ctx, load) }()
	p, err := t.slot.agent.prepare(ctx, load, t)
	if err != nil && ctx.Err() == nil { // Its folders may just have gone.
		return nil, errors.Join(errStaleTemplate, err)
	} else if err != nil {
		return nil, err
	}
	fits := p.folders.code == t.code && slices.Equal(p.request.Folders, t.appFolders) &&
		slices.Equal(p.folders.further, t.folders.further)
	if !fits || !t.files.areCurrent() || !<-same {
		p.release()
		return nil, errStaleTemplate
	}
	return p, nil
}

func (t *template) hasDependenciesOf(ctx context.Context, load *workload.Load) bool {
	if t.model.hasCodeOf(load) {
		return true
	}
	digest, err := t.slot.agent.host.digestDependencies(ctx, load)
	return err == nil && digest == t.dependencies
}

// start returns a process for what was prepared with this template.
func (t *template) start(p *prepared) (*Instance, error) {
	if t.forker == nil {
		if t.lock != nil && !appdata.Join(t.lock, p.lock) || !t.spare.claim() {
			return nil, errStaleTemplate
		}
		return t.spare, nil
	}
	defer time.AfterFunc(templatePatience, t.forker.group.Kill).Stop()
	a := t.slot.agent
	instance, err := a.host.startIn(t.folders.sockets, a.environment, t.forker.launcher(false, p.folders, p.lock))
	if err != nil {
		return nil, errors.Join(errStaleTemplate, err)
	}
	return instance, nil
}

func (h *Host) digestDependencies(ctx context.Context, load *workload.Load) (string, error) {
	content, done, err := openContent(ctx, h.config.OpenArchive, load.Code)
	if err != nil {
		return "", err
	}
	defer done()
	return pack.DigestFolders(content, content.Size(), dependencyFolders(), h.config.Limits)
}

// stamps tell whether some files, or the folders that they are in, have changed. One that is missing has none.
type stamps map[string]fs.FileInfo

func stampFiles(paths []string) stamps {
	s := stamps{}
	for _, path := range paths {
		for _, name := range []string{path, filepath.Dir(path)} {
			if _, known := s[name]; !known {
				s[name], _ = os.Stat(name)
			}
		}
	}
	return s
}

func (s stamps) areCurrent() bool {
	for name, was := range s {
		now, _ := os.Stat(name)
		if now == nil && was == nil {
			continue
		}
		if !os.SameFile(was, now) || now.Size() != was.Size() || !now.ModTime().Equal(was.ModTime()) {
			return false
		}
	}
	return true
}

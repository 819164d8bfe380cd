package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/workload"
)

// prepared is all that a function's process needs before it starts.
type prepared struct {
	request *descriptor.Load
	code    *tree
	// lock and data are set for a function that keeps its writes.
	lock *os.File
	data string
	// folders are what the process is confined to.
	folders folders
	// release is called once the process has ended.
	release func()
}

// prepare puts a function's code and secrets in place, and makes its variables. The template may be nil.
func (a *Agent) prepare(ctx context.Context, load *workload.Load, t *template) (p *prepared, err error) {
	if load.Function.Spec.KeepsData() {
		p, err = a.holdData(ctx, load)
	} else {
		p, err = a.acquireCode(ctx, load, t)
	}
	if err != nil {
		return nil, err
	}
	p.folders.private = filepath.Join(a.host.scratch, "private", rand.String(12))
	if t != nil {
		t.giveFolders(&p.folders)
	}
	private, releaseCode := p.folders.private, p.release
	if load.Task.Terminal { // Its command has a session of its own, so this is never the server's terminal.
		p.folders.further = append(p.folders.further, "/dev/tty")
	}
	p.release = func() {
		_ = os.RemoveAll(private)
		a.host.links.remove(p)
		releaseCode()
	}
	request := a.host.newLoadRequest(load, p.code, private)
	p.request, request.Libraries, request.Lock = request, a.suppliedLibraries(), p.lock
	if p.data != "" {
		request.Variables[dataVariable] = p.data
	}
	if load.Directory != "" {
		request.Folders = make([]string, 1)
		request.Folders[0], err = p.code.appFolder(load.Directory)
	}
	furnish := func() error {
		return PlaceSecrets(load, request.Variables[secretsVariable], request.Variables[configsVariable])
	}
	if p.lock != nil && a.host.config.SecretsDir != "" {
		err = cmp.Or(err, a.host.furnishOnce(load, furnish))
	} else {
		err = cmp.Or(err, furnish())
	}
	err = cmp.Or(err, a.host.links.add(p), giveState(load, request, private))
	if err = cmp.Or(err, a.giveTemporary(request, p.folders.temporary)); err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func (a *Agent) acquireCode(ctx context.Context, load *workload.Load, t *template) (_ *prepared, err error) {
	var code *tree
	if t != nil && t.ahead {
		code, err = a.host.code.complete(ctx, t.code, load)
	} else {
		forSpare := t == nil && a.host.config.Confinement != nil && load.Function.Spec.Command == "" && len(a.Spares()) > 0
		code, err = a.host.code.acquire(ctx, load, a.treeOptionsFor(load), forSpare)
	}
	if err != nil {
		return nil, fmt.Errorf("getting the function's code: %w", err)
	}
	return &prepared{code: code, folders: code.processFolders(), release: func() { a.host.code.release(code) }}, nil
}

func (a *Agent) treeOptionsFor(load *workload.Load) treeOptions {
	return treeOptions{a.keepsArchive(load), a.sealFor(load)}
}

// keepsArchive is false for a compiled runtime, which has no process that could be handed a zip.
func (a *Agent) keepsArchive(load *workload.Load) bool {
	return load.Environment.Spec.KeepArchive && !a.runtime.Compiled
}

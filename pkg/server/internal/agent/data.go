package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/appdata"
	"fission.local/fission/pkg/server/internal/workload"
)

const dataVariable = "FISSION_DATA_DIR"

// keptData is a host's record of the functions that keep their writes.
type keptData struct {
	mu sync.Mutex
	// root is Config.DataDir without links, once that has been set up.
	root string
	// furnished is the version whose secrets a host with one function has in place.
	furnished string
}

// Stage writes the files of a function that keeps its writes beside those that are in use, so that its load only has
// to rename them.
func (a *Agent) Stage(ctx context.Context, load *workload.Load) error {
	folder, err := a.host.folderOf(load)
	if err != nil {
		return err
	}
	return folder.Stage(ctx, a.releaseOf(load))
}

// holdData gives a function its lasting folder, with its code in place, once no other version has a process left.
func (a *Agent) holdData(ctx context.Context, load *workload.Load) (*prepared, error) {
	folder, err := a.host.folderOf(load)
	if err != nil {
		return nil, err
	}
	hold, err := folder.Hold(ctx, load.Version, a.releaseOf(load))
	if err != nil {
		return nil, err
	}
	var web *os.File
	if load.Task.Kind == "" {
		if web, err = folder.HoldWeb(ctx); err != nil {
			hold.Lock.Close()
			return nil, err
		}
	}
	a.host.logSkipped(load, hold.Skipped)
	code := &tree{dir: folder.App(), path: filepath.Join(folder.App(), hold.File), folders: []string{}}
	if hold.File == "" {
		code.folders = slices.Compact([]string{filepath.Join(code.dir, hold.Top), code.dir})
	}
	// Node looks for the libraries that it was given in the folders above the code.
	libraries := filepath.Join(string(folder), "node_modules")
	_ = os.Remove(libraries)
	_ = os.Symlink(filepath.Join(a.host.code.namespaceFolder(load.Function.Namespace), "node_modules"), libraries)
	own := folders{temporary: a.host.code.newTemporary(), further: []string{folder.App(), folder.Data()}}
	p := &prepared{code: code, lock: hold.Lock, data: folder.Data(), folders: own}
	p.release = func() {
		closeFiles(hold.Lock, web)
		_ = removeAll(p.folders.temporary)
	}
	return p, nil
}

func (h *Host) folderOf(load *workload.Load) (appdata.Folder, error) {
	h.data.mu.Lock()
	defer h.data.mu.Unlock()
	if h.data.root == "" {
		root, err := h.openData()
		if err != nil {
			return "", fmt.Errorf("opening the folder for data: %w", err)
		}
		h.data.root = root
	}
	return appdata.Of(h.data.root, types.NamespacedName{Namespace: load.Function.Namespace, Name: load.Function.Name}), nil
}

// openData links to what Node looks for in the folders above a function's code.
func (h *Host) openData() (string, error) {
	if h.config.DataDir == "" {
		return "", errors.New("there is none here")
	}
	root, err := filepath.Abs(h.config.DataDir)
	if err = cmp.Or(err, os.MkdirAll(root, 0o700)); err != nil {
		return "", err
	}
	link, target := filepath.Join(root, "package.json"), filepath.Join(h.scratch, "package.json")
	if current, _ := os.Readlink(link); current != target {
		_ = os.Remove(link)
		err = os.Symlink(target, link)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(root)
}

func (a *Agent) releaseOf(load *workload.Load) appdata.Release {
	release := appdata.Release{
		Filename: cmp.Or(load.Code.Filename, "user"), Whole: a.keepsArchive(load), Limits: a.host.config.Limits,
		// Next.js rewrites the pages of its build as it serves them.
		Generated: []string{a.runtime.Dependencies, ".next"},
	}
	sum := sha256.Sum256(fmt.Appendln(nil, load.Content(), release.Filename, release.Whole, release.Generated))
	release.ID = hex.EncodeToString(sum[:12])
	release.Open = func(ctx context.Context) (*io.SectionReader, func(), error) {
		content, done, err := openContent(ctx, a.host.config.OpenArchive, load.Code)
		if err != nil {
			return nil, nil, fmt.Errorf("getting the function's code: %w", err)
		}
		return content, done, nil
	}
	return release
}

func (h *Host) logSkipped(load *workload.Load, names []string) {
	const mostNamed = 10
	if len(names) == 0 || h.config.Logs == nil {
		return
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
	}
	h.config.Logs([]api.LogLine{{
		Time: time.Now().UTC(), Namespace: load.Function.Namespace, Function: load.Function.Name,
		FunctionUID: string(load.Function.UID), Pod: h.config.Pod, Level: api.LevelWarn, Platform: true,
		Text: "fission: the release did not replace what the app has changed, made or deleted: " + strings.Join(names, ", "),
	}})
}

// furnishOnce is for the pod of a function with data, whose processes share its folders for secrets. The caller holds
// the data, so no process of another version reads them.
func (h *Host) furnishOnce(load *workload.Load, furnish func() error) error {
	h.data.mu.Lock()
	defer h.data.mu.Unlock()
	if h.data.furnished == load.Version {
		return nil
	}
	h.data.furnished = ""
	err := errors.Join(
		os.RemoveAll(filepath.Join(h.config.SecretsDir, load.Function.Namespace)),
		os.RemoveAll(filepath.Join(h.config.ConfigsDir, load.Function.Namespace)), furnish())
	if err == nil {
		h.data.furnished = load.Version
	}
	return err
}

package recipe

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/script"
)

const (
	npmInstall = "npm install"
	pipInstall = "python3 -m pip install -r requirements.txt --target ."
)

// installDefaults spares a build the calls and notices that concern only a person at a terminal.
func installDefaults() []string {
	return []string{
		"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false", "npm_config_loglevel=http",
		"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "PIP_PROGRESS_BAR=off", "PIP_ROOT_USER_ACTION=ignore", "PYTHONUNBUFFERED=1",
		// With this, Python's bytecode is checked by hash, and so survives the times that packing gives files.
		"SOURCE_DATE_EPOCH=946684800",
	}
}

// install adds the dependencies that a manifest lists to the source.
func (w *workshop) install(ctx context.Context, folder, manifest, command string) error {
	project := pack.TopFolder(folder)
	if !holds(project, manifest) {
		fmt.Fprintf(w.log, "There is no %s, so the source is deployed as it is.\n", manifest)
		return nil
	}
	return w.shell(ctx, project, command, installDefaults()...)
}

// runBuildScript deploys what build.sh leaves at $DEPLOY_PKG, or else the source as it leaves it.
func (w *workshop) runBuildScript(ctx context.Context, folder string) (string, error) {
	project := pack.TopFolder(folder)
	if !isFolder(w.source) || !holds(project, "build.sh") {
		fmt.Fprintln(w.log, "There is no build.sh, so the source is deployed as it is.")
		return folder, nil
	}
	w.source = project
	script.PrepareFolder(project)
	if err := w.shell(ctx, project, "./build.sh"); err != nil {
		return "", err
	}
	if checkResult(w.deploy) == nil {
		err := w.nameSingleResult()
		return w.deploy, err
	}
	// Without it, a folder with one other file needs no entrypoint.
	return folder, os.RemoveAll(filepath.Join(project, "build.sh"))
}

func (w *workshop) runUsersCommand(ctx context.Context) error {
	// Fission never enters a zip's top folder, so a command written for it names that folder.
	if top := pack.TopFolder(w.source); !strings.Contains(w.Command, filepath.Base(top)+"/") {
		w.source = top
	}
	dir := folderOf(w.source)
	script.PrepareFolder(dir)
	if program := strings.Fields(w.Command)[0]; strings.Contains(program, "/") && filepath.IsLocal(program) {
		_, _ = script.Prepare(filepath.Join(dir, program)) // The shell says what is wrong with it.
	}
	if err := w.shell(ctx, dir, w.Command); err != nil {
		return err
	}
	return checkResult(w.deploy)
}

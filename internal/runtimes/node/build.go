package node

import (
	"context"
	"encoding/json"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/textfile"
)

func needsBuild(path string) bool {
	var manifest struct{ Dependencies map[string]any }
	text, _ := textfile.Read(filepath.Join(path, "package.json")) // Packing reports a file that cannot be read.
	return !descriptor.IsFolder(filepath.Join(path, "node_modules")) &&
		json.Unmarshal(text, &manifest) == nil && len(manifest.Dependencies) > 0
}

func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	// These spare a build the calls and notices that concern only a person at a terminal.
	return b.Install(ctx, "package.json", "npm install",
		"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false", "npm_config_loglevel=http")
}

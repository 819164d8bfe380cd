package python

import (
	"context"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
)

func needsBuild(path string) bool {
	return descriptor.HasContent(filepath.Join(path, "requirements.txt"))
}

func build(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	return b.Install(ctx, "requirements.txt", "python3 -m pip install -r requirements.txt --target .",
		// These spare a build the calls and notices that concern only a person at a terminal.
		"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "PIP_PROGRESS_BAR=off", "PIP_ROOT_USER_ACTION=ignore",
		"PYTHONUNBUFFERED=1",
		// With this, Python's bytecode is checked by hash, and so survives the times that packing gives files.
		"SOURCE_DATE_EPOCH=946684800")
}

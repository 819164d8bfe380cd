package agent

import (
	"context"
	"path/filepath"
)

func nodeRuntime() runtime {
	return runtime{
		interpreter: "node",
		generic:     true,
		startupVariables: []string{
			"NODE_OPTIONS", "NODE_PATH", "NODE_DEBUG", "NODE_EXTRA_", "NODE_ICU_", "NODE_NO_", "NODE_PENDING_",
			"NODE_PRESERVE_", "NODE_USE_", "NODE_V8_", "NODE_COMPILE_", "NODE_REDIRECT_", "UV_",
		},
		command: func(ctx context.Context, host *Host, _ *loadRequest) ([]string, error) {
			node, err := host.interpreter(ctx, "node", "-p", "process.execPath")
			return []string{node, filepath.Join(host.scratch, "node", "main.js")}, err
		},
	}
}

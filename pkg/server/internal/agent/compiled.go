package agent

import (
	"bytes"
	"context"
	"errors"
	"os"

	"fission.local/fission/internal/runtimes/binary"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
)

// goRuntime runs what the Go builder made, which holds its own server.
func goRuntime() runtime {
	return runtime{
		interpreter: "go",
		command: func(_ context.Context, _ *Host, request *loadRequest) ([]string, error) {
			if head, _ := script.Head(request.Path); !script.Compiled(head) || !bytes.Contains(head, []byte(gohost.BuildID)) {
				return nil, errors.New("the Go runtime runs only what its builder made, and this package's deployment archive is something else, " +
					"such as source or a plugin; deploy the source with --src, or build it again with `fission pkg rebuild`")
			}
			return []string{request.Path}, nil
		},
	}
}

// binaryRuntime is this program in another role.
func binaryRuntime() runtime {
	return runtime{command: func(context.Context, *Host, *loadRequest) ([]string, error) {
		self, err := os.Executable()
		return []string{self, "server", binary.Role}, err
	}}
}

package nodes

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Unpack gives each node a folder with the files of a tar archive, unless it has that folder.
// The folder appears whole or not at all.
func (c Cluster) Unpack(ctx context.Context, folder string, archive []byte) error {
	const unpack = `[ -d "$0" ] || { umask 022 && mkdir -p "$0.new" && tar -xC "$0.new" && sync "$0.new"/* &&
		mv "$0.new" "$0"; }`
	nodes, err := c.Nodes(ctx)
	for _, node := range nodes {
		args := []string{"exec", "--interactive", node.Name, "sh", "-c", unpack, folder}
		if _, err := c.Engine.runWithInput(ctx, bytes.NewReader(archive), args...); err != nil {
			return fmt.Errorf("writing %s on node %s: %w", folder, node.Name, err)
		}
	}
	return err
}

// PruneFolders removes the folders in parent from the nodes, except those to keep.
func (c Cluster) PruneFolders(ctx context.Context, parent string, keep []string) {
	nodes, _ := c.Nodes(ctx)
	for _, node := range nodes {
		listed, _ := c.Engine.run(ctx, "exec", node.Name, "find", parent, "-mindepth", "1", "-maxdepth", "1")
		unused := slices.DeleteFunc(strings.Fields(listed), func(folder string) bool {
			return slices.Contains(keep, folder)
		})
		if len(unused) > 0 {
			_, _ = c.Engine.run(ctx, append([]string{"exec", node.Name, "rm", "-r", "--"}, unused...)...)
		}
	}
}

package spec

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fission.local/fission/pkg/cli/internal/specdir"
)

// labelCommits goes by each object's own file, so that a commit elsewhere rewrites nothing.
func labelCommits(ctx context.Context, directory *specdir.Directory) (err error) {
	commits := map[string]string{}
	for _, document := range directory.Documents {
		if commits[document.File] == "" {
			if commits[document.File], err = commitOf(ctx, document.File); err != nil {
				return fmt.Errorf("--commitlabel needs the specs to be in a git repository: %w", err)
			}
		}
		document.Object.SetLabels(labels.Merge(document.Object.GetLabels(), labels.Set{"commit": commits[document.File]}))
	}
	return nil
}

// commitOf returns the last commit of a file, or why no commit has it as it is.
func commitOf(ctx context.Context, file string) (string, error) {
	switch status, err := git(ctx, file, "status", "--porcelain", "--ignored", "--untracked-files=all"); {
	case err != nil:
		return "", err
	case strings.HasPrefix(status, "??") || strings.HasPrefix(status, "!!"):
		return "untracked", nil
	case len(status) > 1 && status[1] != ' ':
		return "unstaged", nil
	case status != "":
		return "staged", nil
	}
	commit, err := git(ctx, file, "rev-list", "-1", "HEAD")
	return fmt.Sprintf("%.40s", strings.TrimSpace(commit)), err
}

func git(ctx context.Context, file string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "git", append(args, "--", ":(literal)"+filepath.Base(file))...)
	cmd.Dir, cmd.Stderr = filepath.Dir(file), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git: %s", cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return string(output), nil
}

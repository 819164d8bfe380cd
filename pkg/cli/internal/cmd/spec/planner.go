package spec

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
)

// planner is what validate, diff and apply have in common.
type planner struct {
	location
	reach       plan.Options
	commitLabel bool
	// validation is "false" to let objects refer to what the directory lacks.
	validation string
	// review warns of what the cluster would not honour. A real write does that by itself.
	review bool
}

func newPlanner(f *cmdutil.Factory) planner {
	return planner{location: location{Factory: f}, validation: "true"}
}

func (p *planner) addFlags(cmd *cobra.Command) {
	p.location.addFlags(cmd)
	p.addNamespaceFlag(cmd)
	cmdutil.Alias(cmd.Flags(), "force-namespace", "force")
	cmd.Flags().BoolVar(&p.reach.AllowConflicts, "allowconflicts", false,
		"Take over objects of the same name that these specs did not make")
}

func (p *planner) addApplyFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.reach.Delete, "delete", false,
		"Also delete what was applied earlier and is no longer in the specs")
	p.addFlags(cmd)
	cmd.Flags().BoolVar(&p.commitLabel, "commitlabel", false, "Label each object with the last git commit of its file")
	cmdutil.Choice(cmd, &p.validation, "validation", "",
		"Require all that the specs refer to to be in them", "true", "false")
}

// load returns a directory to close, even beside an error.
func (p *planner) load(ctx context.Context) (*specdir.Directory, error) {
	directory, err := specdir.Load(p.options(), p.validation == "true")
	if s := directory.Stage; s.Name != "" {
		p.IO.Notef("%s\nIts host is %s", s.Describe(), cmp.Or(s.Host(s.Project), "*"))
	}
	if err == nil && p.commitLabel {
		err = labelCommits(ctx, directory)
	}
	return directory, err
}

// plan returns steps that the cluster has said that it will accept.
func (p *planner) plan(ctx context.Context, directory *specdir.Directory) (*plan.Plan, error) {
	client, err := p.Client(ctx)
	if err != nil {
		return nil, err
	}
	var planned *plan.Plan
	// An apply that was interrupted a moment ago may still be writing.
	err = plan.Retry(func() (err error) {
		if planned, err = plan.Make(ctx, client, directory, p.reach); planned == nil {
			return err
		}
		if !p.review {
			return errors.Join(err, planned.Check(ctx))
		}
		warnings, refusals := planned.Review(ctx)
		planned.Warnings = append(planned.Warnings, warnings...)
		return errors.Join(err, refusals)
	})
	if planned != nil {
		p.warn(planned.Warnings)
	}
	return planned, err
}

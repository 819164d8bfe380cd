//go:build !linux

package confine

import (
	"errors"
	"os"
)

func kernelABI() int { return 0 }

func (p *Policy) ruleset(Rules, bool) (*os.File, error) { return nil, errors.ErrUnsupported }

func restricted(*os.File, func() error) error { return errors.ErrUnsupported }

// ObeyingModes just does the work, since only Linux can take rights from root.
func ObeyingModes(work func() error) error { return work() }

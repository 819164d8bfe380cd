package agent

import (
	"errors"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// codeLinks points a host's CodeLinks at the code of its newest instance, and back if a save is rejected.
type codeLinks struct {
	paths []string

	mu        sync.Mutex
	instances []*prepared // the newest last
}

func (l *codeLinks) add(p *prepared) error {
	if len(l.paths) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.instances = append(l.instances, p)
	return l.point()
}

func (l *codeLinks) remove(p *prepared) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.instances = slices.DeleteFunc(l.instances, func(other *prepared) bool { return other == p })
	if len(l.instances) > 0 {
		_ = l.point() // The same links could be made a moment ago.
	}
}

func (l *codeLinks) point() (err error) {
	for _, path := range l.paths {
		err = errors.Join(err, renameio.Symlink(l.instances[len(l.instances)-1].request.Path, path))
	}
	return err
}

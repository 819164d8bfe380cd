package keyed

import (
	"fmt"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// PurgeAdvice says how to be rid of a keyspace that stays.
func PurgeAdvice(keyspace api.Reference) string {
	return fmt.Sprintf("delete it with: fission fn state purge --keyspace %s -n %s", keyspace.Name, keyspace.Namespace)
}

// Purge follows the deletion of functions with state. It says what has become of each keyspace, for the first function
// that had it.
func (s *Service) Purge(deleted []*api.Function) map[*api.Function]string {
	keyspaceOf := func(fn *api.Function) api.Reference {
		return api.Reference{Namespace: fn.Namespace, Name: fn.Spec.State.KeyspaceOf(fn.Name)}
	}
	retained := map[api.Reference]bool{}
	for _, fn := range deleted {
		// A value that is misspelt keeps the keys too, as the other mistake could not be undone.
		if retain := fn.Annotations[api.RetainStateAnnotation]; retain != "" && retain != "false" {
			retained[keyspaceOf(fn)] = true
		}
	}
	usersOf, notes, settled := s.users(), map[*api.Function]string{}, map[api.Reference]bool{}
	for _, fn := range deleted {
		keyspace := keyspaceOf(fn)
		if settled[keyspace] {
			continue
		}
		settled[keyspace] = true
		if users := usersOf(keyspace); len(users) > 0 {
			notes[fn] = fmt.Sprintf("keyspace %q stays, as it is also that of: %s", keyspace.Name, strings.Join(users, ", "))
		} else if retained[keyspace] {
			notes[fn] = fmt.Sprintf("keyspace %q stays (%s), for the next function that names it; %s",
				keyspace.Name, api.RetainStateAnnotation, PurgeAdvice(keyspace))
		} else if keys, err := s.Store.replace(keyspace, nil, true); err != nil {
			notes[fn] = fmt.Sprintf("keyspace %q may not be purged, as %v; %s", keyspace.Name, err, PurgeAdvice(keyspace))
		} else if keys == 1 {
			notes[fn] = fmt.Sprintf("purged keyspace %q, with 1 key", keyspace.Name)
		} else if keys > 1 {
			notes[fn] = fmt.Sprintf("purged keyspace %q, with %d keys", keyspace.Name, keys)
		}
	}
	return notes
}

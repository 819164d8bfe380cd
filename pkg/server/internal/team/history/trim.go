package history

import (
	"slices"

	"fission.local/fission/pkg/server/api"
)

// trim keeps a number of entries. It drops the oldest of the user who has most, in the namespace where that has
// most. So nobody can push out another's entries, and a day of "fission dev" does not push out production's.
func trim(entries []api.HistoryEntry, most int) []api.HistoryEntry {
	if len(entries) <= most {
		return entries
	}
	byUser, byNamespace := map[string]int{}, map[string]map[string]int{}
	for _, entry := range entries {
		if byUser[entry.User] == 0 {
			byNamespace[entry.User] = map[string]int{}
		}
		byUser[entry.User]++
		byNamespace[entry.User][entry.Namespace]++
	}
	dropping := map[[2]string]int{}
	for range len(entries) - most {
		user := largest(byUser)
		namespace := largest(byNamespace[user])
		byUser[user]--
		byNamespace[user][namespace]--
		dropping[[2]string{user, namespace}]++
	}
	return slices.DeleteFunc(entries, func(entry api.HistoryEntry) bool {
		group := [2]string{entry.User, entry.Namespace}
		dropping[group]--
		return dropping[group] >= 0
	})
}

func largest(counts map[string]int) (found string) {
	most := 0
	for name, count := range counts {
		if count > most || count == most && name < found {
			found, most = name, count
		}
	}
	return found
}

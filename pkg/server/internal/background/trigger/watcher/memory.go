package watcher

import (
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Memory stores which objects each trigger has announced, so that it can tell of those deleted while it did not run.
type Memory struct {
	File  statefile.File
	Cache *store.Cache

	saving sync.Mutex

	mu      sync.Mutex
	names   map[string]map[types.UID]string // By scopeOf. Nil until the file has been read.
	unsaved bool
}

// scopeOf changes with what a trigger watches, since the objects that it no longer selects have not been deleted.
func scopeOf(obj *api.KubernetesWatchTrigger) string {
	return fmt.Sprintf("%s %s %s %v", obj.UID, obj.Spec.Namespace, obj.Spec.Type, obj.Spec.LabelSelector)
}

// recall returns what a trigger has announced, without versions.
func (m *Memory) recall(scope string) (map[types.UID]identity, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names == nil {
		stored := map[string]map[types.UID]string{}
		if err := m.File.Read(&stored); err != nil {
			return nil, err
		}
		m.names = stored
	}
	known := map[types.UID]identity{}
	for uid, name := range m.names[scope] {
		known[uid] = identity{name: name}
	}
	return known, nil
}

// set records an object's name, or with "" that it has gone. It is saved within a second.
func (m *Memory) set(scope string, uid types.UID, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names[scope][uid] == name {
		return
	}
	if m.names[scope] == nil {
		m.names[scope] = map[types.UID]string{}
	}
	m.names[scope][uid] = name
	if name == "" {
		delete(m.names[scope], uid)
	}
	if !m.unsaved {
		m.unsaved = true
		time.AfterFunc(time.Second, m.save)
	}
}

// save leaves out the triggers that have gone.
func (m *Memory) save() {
	m.saving.Lock()
	defer m.saving.Unlock()
	kept := map[string]map[types.UID]string{}
	m.mu.Lock()
	for _, obj := range store.All[*api.KubernetesWatchTrigger](m.Cache) {
		kept[scopeOf(obj)] = maps.Clone(m.names[scopeOf(obj)])
	}
	maps.DeleteFunc(m.names, func(scope string, _ map[types.UID]string) bool { return kept[scope] == nil })
	unsaved := m.unsaved
	m.unsaved = false
	m.mu.Unlock()
	if !unsaved {
		return
	}
	if err := m.File.Write(kept); err != nil {
		slog.Warn("cannot store what the watch triggers have seen", "error", err)
	}
}

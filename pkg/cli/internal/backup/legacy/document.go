// Package legacy reads the state of Fission's own releases, from v0.1 on, and converts it.
package legacy

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/version"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Document is a Fission's objects, exactly as a server gave them or an old dump holds them.
type Document struct {
	Objects map[api.Kind][]json.RawMessage
	// V01 says that the objects have the shapes of v0.1.
	V01 bool
	// NameChanges maps the names of v0.1 to valid ones.
	NameChanges map[string]string
	// Old says that the objects are TPRs, or come from an old dump.
	Old bool
	// Release is Fission's version, or "" if the source does not tell.
	Release string
	// Fetched holds the content of archives by URL.
	Fetched  map[string]Fetched
	Warnings []string
}

// Fetched is the content behind a URL.
type Fetched struct {
	SHA256 string
	snapshot.Content
}

// NewDocument returns an empty document.
func NewDocument() *Document {
	return &Document{Objects: map[api.Kind][]json.RawMessage{}, Fetched: map[string]Fetched{}}
}

// before reports whether the objects are from a release earlier than the one given.
func (d *Document) before(major, minor uint) bool {
	release, err := version.ParseGeneric(d.Release)
	if err != nil {
		return d.Old
	}
	return release.LessThan(version.MajorMinor(major, minor))
}

// Origin says how old the objects are.
func (d *Document) Origin() snapshot.Origin {
	if d.Old || d.before(0, 5) {
		return snapshot.OldFission
	}
	return snapshot.Fission
}

// A list is one kind's array in an old dump.
type list struct {
	key  string
	kind api.Kind
}

// lists is in the order of tpr2crd's keys. That of v0.1 is the same without packages.
var lists = []list{
	{"packages", api.KindPackage},
	{"functions", api.KindFunction},
	{"environments", api.KindEnvironment},
	{"httptriggers", api.KindHTTPTrigger},
	{"mqtriggers", api.KindMessageQueueTrigger},
	{"timetriggers", api.KindTimeTrigger},
	{"watches", api.KindKubernetesWatchTrigger},
}

// laterLists came after tpr2crd, and are written only if they hold anything.
var laterLists = []list{{"canaryconfigs", api.KindCanaryConfig}, {"workflows", api.KindWorkflow}}

// Kinds lists the seven kinds that Fission has had since v0.2.1.
func Kinds() []api.Kind {
	kinds := make([]api.Kind, len(lists))
	for i, list := range lists {
		kinds[i] = list.kind
	}
	return kinds
}

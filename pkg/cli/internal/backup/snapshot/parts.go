package snapshot

import (
	"slices"

	"fission.local/fission/pkg/server/api"
)

// IsSetting reports whether a kind is Secret or ConfigMap. A namespace has others than ours
// of those, so a dump takes only the ones in use.
func IsSetting(kind api.Kind) bool { return kind == api.KindSecret || kind == api.KindConfigMap }

// FunctionSpecOf points into a function or a revision. It is nil for other kinds.
func FunctionSpecOf(obj api.Object) *api.FunctionSpec {
	switch obj := obj.(type) {
	case *api.Function:
		return &obj.Spec
	case *api.FunctionRevision:
		return &obj.Spec.Function
	}
	return nil
}

// ArchivesOf points to the archives of a package or a revision, leaving out empty ones and images,
// whose content stays in their registry.
func ArchivesOf(obj api.Object) []*api.Archive {
	var spec *api.PackageSpec
	switch obj := obj.(type) {
	case *api.Package:
		spec = &obj.Spec
	case *api.FunctionRevision:
		spec = &obj.Spec.Package
	default:
		return nil
	}
	return slices.DeleteFunc([]*api.Archive{&spec.Source, &spec.Deployment}, func(archive *api.Archive) bool {
		return archive.Empty() || archive.OCI != nil
	})
}

// ContentIDs lists, in order, the archives of objects whose content the snapshot has.
func (s *Snapshot) ContentIDs(entries []*Entry) []string {
	var ids []string
	for _, entry := range entries {
		for _, archive := range ArchivesOf(entry.Object) {
			if len(archive.Literal) == 0 && s.Has(*archive) {
				ids = append(ids, archive.SHA256())
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Has reports whether an archive's content is at hand.
func (s *Snapshot) Has(archive api.Archive) bool {
	return len(archive.Literal) > 0 || s.Archives[archive.SHA256()].Open != nil
}

// LacksContent reports whether any archive is only a URL.
func (s *Snapshot) LacksContent() bool {
	return slices.ContainsFunc(s.Entries, func(entry *Entry) bool {
		return slices.ContainsFunc(ArchivesOf(entry.Object), func(archive *api.Archive) bool { return !s.Has(*archive) })
	})
}

// Needs lists the objects that obj names, each once.
func Needs(obj api.Object) (ids []ID) {
	for _, link := range api.Links(obj) {
		if id := link.Key(link.Kind); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

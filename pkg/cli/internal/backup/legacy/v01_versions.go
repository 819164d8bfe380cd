package legacy

import (
	"cmp"
	"maps"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// functions turns each function's versions into a package, a function and its revisions.
func (c *v01) functions(versions, triggers []*v01Object) {
	pinned := map[Metadata]bool{}
	for _, trigger := range triggers {
		pinned[trigger.Function] = trigger.Function.UID != ""
	}
	byName := map[string][]*v01Object{}
	for _, version := range versions {
		byName[version.Metadata.Name] = append(byName[version.Metadata.Name], version)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c.function(oldestFirst(byName[name], pinned), pinned)
	}
}

// oldestFirst orders versions, of which the old format does not say which is newest. The old
// tool saved the current version and those that triggers pin, so one that none pins was the
// current one. The UID settles the rest, since the order in the file is random.
func oldestFirst(versions []*v01Object, pinned map[Metadata]bool) []*v01Object {
	rank := func(version *v01Object) int {
		switch {
		case version.Newest:
			return 2
		case !pinned[version.Metadata]:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(versions, func(a, b *v01Object) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Metadata.UID, b.Metadata.UID))
	})
	// A version is saved twice when it is reached both by its UID and by its name alone.
	return slices.CompactFunc(versions, func(a, b *v01Object) bool {
		return a.Metadata == b.Metadata && slices.Equal(a.Code, b.Code)
	})
}

func (c *v01) function(versions []*v01Object, pinned map[Metadata]bool) {
	newest := versions[len(versions)-1]
	name := c.newName(api.KindFunction, newest.Metadata)
	// The old tool's suffix was random, so that each try left another package behind.
	packageName := withSuffix(name, shortDigest(name))

	spec, code := c.specs(newest, packageName)
	pkg := &api.Package{Spec: code}
	pkg.Annotations = map[string]string{api.OwnerAnnotation: name}
	c.add(pkg, packageName).Note("made from the code of %q", newest.Metadata.Name)
	entry := c.addAs(&api.Function{Spec: spec}, newest)
	entry.Note("its code is now the package %q", packageName)

	if len(versions) == 1 && !pinned[newest.Metadata] {
		return
	}
	for i, version := range versions {
		revision := &api.FunctionRevision{Spec: api.FunctionRevisionSpec{FunctionName: name, Revision: i + 1}}
		revision.Spec.Function, revision.Spec.Package = c.specs(version, packageName)
		c.add(revision, revision.Target().RevisionName()).Note("was version %q", version.Metadata.UID)
		if pinned[version.Metadata] {
			c.revisions[version.Metadata] = i + 1
		}
	}
	switch {
	case len(versions) == 1 || newest.Newest:
	case !pinned[newest.Metadata] && pinned[versions[len(versions)-2].Metadata]:
		entry.Note("of its %d versions, %q is taken as the newest, as the only one that no trigger pins", len(versions),
			newest.Metadata.UID)
	default:
		entry.Note("nothing marks the newest of its %d versions, so %q is a guess: "+
			"check it, and choose another with fission fn rollback %s",
			len(versions), newest.Metadata.UID, name)
	}
}

func (c *v01) specs(version *v01Object, packageName string) (api.FunctionSpec, api.PackageSpec) {
	environment := api.Reference{Name: c.newName(api.KindEnvironment, version.Environment)}
	function := api.FunctionSpec{Environment: environment}
	function.Package.PackageRef.Name = packageName
	return function, api.PackageSpec{Environment: environment, Deployment: api.LiteralArchive(version.Code)}
}

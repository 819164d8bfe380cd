package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/server/api"
)

// Difference names the fields in which an installation's object differs from a dump's, and is
// "" if the one is what restoring the other leads to. It shows no values, as they may be secret.
func Difference(existing, dumped api.Object) string {
	existing, dumped = existing.DeepCopyObject().(api.Object), dumped.DeepCopyObject().(api.Object)
	Clean(existing)
	Clean(dumped)
	// Each installation moves these marks by itself.
	for _, mark := range []string{
		api.ServingAnnotation, api.FailedAnnotation, api.PausedAnnotation, api.OriginAnnotation,
		api.AuthorAnnotation, api.YieldsAnnotation,
	} {
		delete(existing.GetAnnotations(), mark)
		delete(dumped.GetAnnotations(), mark)
	}
	if target, ok := dumped.(api.Protectable); ok && !target.Protected() { // No write takes that mark away.
		existing.(api.Protectable).SetProtected(false)
	}
	if route, ok := dumped.(*api.HTTPTrigger); ok && route.Spec.Access.Unstated() { // It is as open, without saying so.
		existing.(*api.HTTPTrigger).Spec.Access.Public = false
	}
	if pkg, ok := dumped.(*api.Package); ok {
		code.KeepDigest(&pkg.Spec.Deployment, existing.(*api.Package).Spec.Deployment)
		ignoreBuild(existing.(*api.Package), pkg)
	}
	if have, want := ArchivesOf(existing), ArchivesOf(dumped); len(have) == len(want) {
		for i := range have {
			ignoreLocation(have[i], want[i])
		}
	}
	have, want := fields(existing), fields(dumped)
	var paths []string
	for path, value := range have {
		if other, ok := want[path]; !ok || other != value {
			paths = append(paths, path)
		}
		delete(want, path)
	}
	for path := range want {
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return listSome(paths)
}

// Gaps says, for each object of live that dumped does not hold as it is, what is wrong.
func Gaps(live, dumped *Snapshot) (gaps []string) {
	saved := map[ID]*Entry{}
	for _, entry := range dumped.Entries {
		saved[entry.ID] = entry
	}
	for _, entry := range live.Entries {
		switch other := saved[entry.ID]; {
		case other == nil:
			gaps = append(gaps, fmt.Sprintf("%s is not in it", entry.ID))
		case entry.Original != nil && !maps.Equal(specFields(entry.Original), specFields(other.Original)),
			(entry.Object == nil) != (other.Object == nil),
			entry.Object != nil && Difference(entry.Object, other.Object) != "":
			gaps = append(gaps, fmt.Sprintf("%s has changed since", entry.ID))
		}
	}
	return gaps
}

func specFields(raw json.RawMessage) map[string]any {
	all := fields(raw)
	maps.DeleteFunc(all, func(path string, _ any) bool { return !strings.HasPrefix(strings.ToLower(path), "spec") })
	return all
}

// ignoreBuild allows for a build that was still to come when the dump was made, or that
// has been repeated since, as it is for another architecture.
func ignoreBuild(existing, dumped *api.Package) {
	rebuilt := dumped.Status.BuildInputs != "" && existing.Status.BuildInputs != dumped.Status.BuildInputs
	if !dumped.Spec.Source.Empty() && (!dumped.Deployable() || rebuilt) {
		existing.Spec.Deployment, dumped.Spec.Deployment = api.Archive{}, api.Archive{}
	}
	existing.Status, dumped.Status = api.PackageStatus{}, api.PackageStatus{}
}

// ignoreLocation makes archives of the same content equal, whether inline, stored or behind a URL.
func ignoreLocation(a, b *api.Archive) {
	sumA, sumB := a.SHA256(), b.SHA256()
	// A dump adds the checksum to a URL that lacks one.
	if sumA != "" && sumA == sumB || (sumA == "" || sumB == "") && a.URL == b.URL {
		*a, *b = api.Archive{Filename: a.Filename}, api.Archive{Filename: b.Filename}
	}
}

// fields maps the path of each plain value in the JSON form of obj to that value.
func fields(obj any) map[string]any {
	var tree any
	// Neither can fail: obj is an API object, or JSON that has been parsed before.
	text, _ := json.Marshal(obj)
	_ = json.Unmarshal(text, &tree)
	leaves := map[string]any{}
	collect(leaves, "", tree, maxDepth)
	return leaves
}

// maxDepth is far below any real object's leaves. It keeps paths, and so their cost, bounded.
const maxDepth = 32

func collect(leaves map[string]any, path string, tree any, depth int) {
	if depth == 0 {
		tree = fmt.Sprint(tree)
	}
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			collect(leaves, path+"."+key, value, depth-1)
		}
	case []any:
		for i, value := range tree {
			collect(leaves, fmt.Sprintf("%s[%d]", path, i), value, depth-1)
		}
	default:
		leaves[strings.TrimPrefix(path, ".")] = tree
	}
}

func listSome(items []string) string {
	const shown = 4
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

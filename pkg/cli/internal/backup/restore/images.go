package restore

import (
	"maps"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Images says what becomes of the images that a snapshot names.
type Images struct {
	// Keep stops the well-known images of an old Fission from becoming built-in runtimes.
	Keep bool
	// Map leads from an image, or from a name without a tag for all its tags, to another
	// image or to a built-in runtime.
	Map map[string]string
}

type imageMapper struct {
	Images
	// wellKnown says whether Fission's own images become built-in runtimes.
	wellKnown bool
	unused    map[string]string
}

// Convert changes the images of s, and warns of each mapping that matches none. The
// Adapter that it returns does the same for the code, once its archives are at hand.
func (images Images) Convert(s *snapshot.Snapshot) *Adapter {
	adapter := &Adapter{snapshot: s, images: map[snapshot.ID]string{}}
	m := &imageMapper{images, s.Origin == snapshot.OldFission && !images.Keep, maps.Clone(images.Map)}
	for _, entry := range s.Entries {
		if environment, ok := entry.Object.(*api.Environment); ok {
			adapter.images[entry.ID] = environment.Spec.Runtime.Image
			m.environment(entry, &environment.Spec)
		} else if spec := snapshot.FunctionSpecOf(entry.Object); spec != nil && spec.PodSpec != nil {
			for i := range spec.PodSpec.Containers {
				image := &spec.PodSpec.Containers[i].Image
				if to := m.lookUp(*image); to != "" && !isBuiltin(to) {
					replaceImage(entry, image, to)
				}
			}
		}
	}
	for _, image := range slices.Sorted(maps.Keys(m.unused)) {
		s.Warn("--map-image has no effect for %q: nothing in the dump uses that image", image)
	}
	return adapter
}

func (m *imageMapper) lookUp(image string) string {
	untagged, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndex(untagged, ":"); colon > strings.LastIndex(untagged, "/") {
		untagged = untagged[:colon]
	}
	for _, from := range []string{image, untagged} {
		if to := m.Map[from]; to != "" {
			delete(m.unused, from)
			return to
		}
	}
	return ""
}

func isBuiltin(name string) bool {
	return slices.Contains(runtimes.Names(), api.Builtin(name))
}

func replaceImage(entry *snapshot.Entry, image *string, to string) {
	entry.Note("the image %s is now %s", *image, to)
	*image = to
}

func (m *imageMapper) environment(entry *snapshot.Entry, spec *api.EnvironmentSpec) {
	runtime := m.lookUp(spec.Runtime.Image)
	if runtime == "" && m.wellKnown {
		runtime = string(api.BuiltinFor(spec.Runtime.Image))
	}
	if isBuiltin(runtime) {
		entry.Note("the image %s is now the built-in runtime %s", spec.Runtime.Image, runtime)
		if strings.Contains(spec.Runtime.Image, "python-env-2") {
			entry.Note("its functions were written for Python 2, and now run on Python 3")
		}
		spec.Runtime.Builtin, spec.Runtime.Image = api.Builtin(runtime), ""
	} else if runtime != "" {
		replaceImage(entry, &spec.Runtime.Image, runtime)
	}
	switch builder := m.lookUp(spec.Builder.Image); {
	case builder != "" && !isBuiltin(builder):
		replaceImage(entry, &spec.Builder.Image, builder)
	case builder != "", isBuiltin(runtime) && api.BuiltinFor(spec.Builder.Image) != "":
		entry.Note("the image %s is now the built-in builder", spec.Builder.Image)
		spec.Builder.Image = ""
		if spec.Builder.Command == "/build" { // The script's place in the early images.
			spec.Builder.Command = ""
		}
	}
}

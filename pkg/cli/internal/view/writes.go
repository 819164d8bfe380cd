package view

import "fission.local/fission/pkg/server/api"

// Writes says what becomes of the files that a function writes. It is "" for one that does not say.
func Writes(spec *api.FunctionSpec) string {
	text := map[api.Writes]string{
		api.KeepWrites:    "keep: its files outlast each release",
		api.DiscardWrites: "discard: its folder is scratch space",
		api.RefuseWrites:  "refuse: its folder is read-only",
	}[spec.Writes]
	if spec.Data.Size != "" {
		text += ", in " + spec.Data.Size
	}
	if spec.Data.StorageClass != "" {
		text += ", on a volume of the class " + spec.Data.StorageClass
	}
	return text
}

package install

import "strings"

// admitOldFields adds to a CRD's schema the fields that older releases of Fission wrote to
// spec files, which kubectl would refuse as unknown. The capitalised ones are honoured, and
// the others never had an effect. A misspelt field is still refused.
func admitOldFields(crd *object) {
	fields := map[string]map[string]string{
		"environments.fission.io": {
			"TerminationGracePeriod":       "integer",
			"documentationurl":             "string",
			"runtime.loadendpointport":     "integer",
			"runtime.loadendpointpath":     "string",
			"runtime.functionendpointport": "integer",
		},
		"functions.fission.io": {"Concurrency": "integer"},
	}
	version := child(crd.Object, "spec")["versions"].([]any)[0].(map[string]any)
	for path, fieldType := range fields[crd.GetName()] {
		schema := child(version, "schema", "openAPIV3Schema", "properties", "spec")
		for name := range strings.SplitSeq(path, ".") {
			schema = child(schema, "properties", name)
		}
		schema["type"] = fieldType
	}
}

package api

// Confinement says how far an embedded cluster keeps functions and builds from the rest of its machine: "none",
// "files", "processes" or "full". It is "" on Kubernetes, where pods do that.
type Confinement string

// Confined reports whether functions and builds are kept from the installation's files, and from each other's.
func (c Confinement) Confined() bool { return c != "" && c != "none" }

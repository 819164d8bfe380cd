package descriptor

// Template tells an interpreter which of an app's dependencies to import before the app is loaded.
type Template struct {
	// Folders are as in the app's Load.
	Folders []string `json:"folders"`
	// Imports are what an instance of the app has reported.
	Imports []string `json:"imports"`
}

package view

import "fission.local/fission/pkg/server/api"

// Confinement names a level and says what it means. It is "" for a cluster that has pods instead.
func Confinement(level api.Confinement) string {
	meaning, known := map[api.Confinement]string{
		"none":      "functions and builds can do all that the server's user can",
		"files":     "Landlock guards files, but not signals and sockets",
		"processes": "Landlock guards files and signals, but not socket files",
		"full":      "Landlock guards files, signals and sockets",
	}[level]
	if !known {
		return string(level)
	}
	return string(level) + " (" + meaning + ")"
}

package cmdflags

import (
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// parsePair reads KEY=VALUE, or KEY- for a removal. Its error never shows the text, which may be secret.
func parsePair(flag, text string) (key, value string, removal bool, err error) {
	key, value, assigned := strings.Cut(text, "=")
	if !assigned {
		key, removal = strings.CutSuffix(key, "-")
	}
	if key == "" || !assigned && !removal {
		return "", "", false, cmdutil.Usagef("--%s takes KEY=VALUE, or KEY- to remove one", flag)
	}
	return key, value, removal, nil
}

// Pairs applies the values of a KEY=VALUE flag to a map, which may be nil, and returns it.
func Pairs(flag string, values []string, to map[string]string) (map[string]string, error) {
	for _, text := range values {
		switch key, value, removal, err := parsePair(flag, text); {
		case err != nil:
			return nil, err
		case removal:
			delete(to, key)
		case to == nil:
			to = map[string]string{key: value}
		default:
			to[key] = value
		}
	}
	return to, nil
}

// Variables is Pairs for a list, whose order it keeps.
func Variables[V any](
	flag string, values []string, list []V, nameOf func(V) string, variable func(name, value string) V,
) ([]V, error) {
	for _, text := range values {
		key, value, removal, err := parsePair(flag, text)
		named := func(v V) bool { return nameOf(v) == key }
		switch at := slices.IndexFunc(list, named); {
		case err != nil:
			return nil, err
		case removal:
			list = slices.DeleteFunc(list, named)
		case at >= 0:
			list[at] = variable(key, value)
		default:
			list = append(list, variable(key, value))
		}
	}
	return list, nil
}

// FunctionVariables applies the values of --env-var.
func FunctionVariables(values []string, list []api.EnvVar) ([]api.EnvVar, error) {
	return Variables("env-var", values, list,
		func(variable api.EnvVar) string { return variable.Name },
		func(name, value string) api.EnvVar { return api.EnvVar{Name: name, Value: value} })
}

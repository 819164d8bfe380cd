package buildvars

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// Values are the variables that a build takes from the functions that use its package. Never store or show them.
type Values struct {
	// Plain shape the result, so a change to one asks for another build. They are the app's public variables, and
	// those for the build alone.
	Plain map[string]string `json:"plain,omitempty"`
	// Logins are for the package manager.
	Logins map[string]string `json:"logins,omitempty"`
	// Conflicts are left out of Plain, as the functions give them different values.
	Conflicts []string `json:"-"`
	// Missing are named by the package manager's settings, and no function has them.
	Missing []string `json:"-"`
	// Exposed are secrets whose values are stored in a function, and not in a Secret.
	Exposed []string `json:"-"`
}

// App is the variables of one function, with their values.
type App struct{ Env, BuildEnv []api.EnvVar }

// Select picks from the variables of a package's functions.
func (n Needs) Select(apps ...App) Values {
	values := Values{Plain: map[string]string{}, Logins: map[string]string{}}
	for _, app := range apps {
		plain := map[string]string{}
		for i, variable := range slices.Concat(app.Env, app.BuildEnv) {
			if n.Publishes(variable.Name) || i >= len(app.Env) {
				plain[variable.Name] = variable.Value
			}
			if !n.Installs(variable.Name) || n.Publishes(variable.Name) {
				continue
			}
			values.Logins[variable.Name] = variable.Value
			if variable.ValueFrom == nil && LooksSecret(variable.Name, variable.Value) {
				values.Exposed = append(values.Exposed, variable.Name)
			}
		}
		values.addPlain(plain)
	}
	for _, name := range values.Conflicts {
		delete(values.Plain, name)
	}
	for _, name := range n.named {
		if _, given := values.Logins[name]; !given && LooksSecret(name, "") {
			values.Missing = append(values.Missing, name)
		}
	}
	return values
}

func (v *Values) addPlain(plain map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		if earlier, given := v.Plain[name]; given && earlier != plain[name] && !slices.Contains(v.Conflicts, name) {
			v.Conflicts = append(v.Conflicts, name)
		}
		v.Plain[name] = plain[name]
	}
}

// Digests is api.BuildTarget's record of the values.
func (v Values) Digests() (digests map[string]string) {
	for name, value := range v.Plain {
		if digests == nil {
			digests = map[string]string{}
		}
		digests[name] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(name+"="+value)))
	}
	return digests
}

// List returns the values as NAME=VALUE, over some defaults.
func (v Values) List(defaults map[string]string) (list []string) {
	all := map[string]string{}
	for _, some := range []map[string]string{defaults, v.Logins, v.Plain} {
		maps.Copy(all, some)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, name+"="+all[name])
	}
	return list
}

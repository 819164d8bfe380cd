package specdir

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/server/api"
)

// productionFile is where frameworks look for the variables of a build.
const productionFile = ".env.production"

// UseEnvFile is told of a file that the command keeps in a Secret. Its values go nowhere else, and that it is not
// packed needs no warning.
func (d *Directory) UseEnvFile(path string) {
	d.usedEnvFile, _ = os.Stat(path) // Whoever reads the file reports an error.
	d.Warnings = slices.DeleteFunc(d.Warnings, func(warning Problem) bool { return slices.Contains(d.leftOut, warning) })
	d.settleLeftOut()
}

// settleLeftOut gives each package the values of its .env.production, and warns of the other files that were left out.
func (d *Directory) settleLeftOut() {
	d.leftOut = nil
	for _, upload := range d.Uploads {
		if upload.content == nil {
			continue
		}
		var found []pack.Credential
		for _, file := range upload.content.Files.Credentials() {
			info, _ := os.Stat(filepath.Join(d.rootOf(upload), file.Path))
			used := upload.Project && os.SameFile(info, d.usedEnvFile)
			if read := d.readProductionFile(upload, file, used); !read && !used {
				found = append(found, file)
			}
		}
		if len(found) > 0 {
			d.warnOfFile(upload, "%s", code.Warning(found))
		}
	}
	d.Warnings = append(d.Warnings, d.leftOut...)
}

func (d *Directory) warnOfFile(upload *Upload, format string, args ...any) {
	d.leftOut = append(d.leftOut, upload.Problem(d.includeField(), format, args...))
}

// includeField is "" for an app, which has no specs and so no such field.
func (d *Directory) includeField() string {
	if d.Path == "" {
		return ""
	}
	return "include"
}

// readProductionFile reports whether a file is the .env.production of a package that is built.
func (d *Directory) readProductionFile(upload *Upload, file pack.Credential, used bool) (read bool) {
	for _, pkg := range Objects[*api.Package](d) {
		if !upload.Project || file.Ignored || pkg.Spec.Source.SHA256() != upload.content.Archive.SHA256() ||
			file.Path != filepath.Join(pkg.Spec.Directory, productionFile) {
			continue
		}
		pkg.Spec.BuildDefaults, read = nil, true
		if !used {
			pkg.Spec.BuildDefaults = d.buildDefaults(upload, file.Path)
		}
	}
	return read
}

// buildDefaults are stored in the package, as the source is. So what looks like a secret stays out, as its file would.
func (d *Directory) buildDefaults(upload *Upload, name string) map[string]string {
	values, err := textfile.ReadExpandedEnv(filepath.Join(d.rootOf(upload), name))
	if err != nil {
		d.warnOfFile(upload, "the build gets no value of %s: %v", name, err)
	}
	secret := buildvars.Values{Logins: maps.Clone(values)}
	maps.DeleteFunc(secret.Logins, func(key, value string) bool { return !buildvars.LooksSecret(key, value) })
	secrets := secret.Secrets()
	var withheld []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		expandsSecret := secrets.Hide(values[key]) != values[key] && !buildvars.MayBePublic(key)
		if expandsSecret || buildvars.LooksSecret(key, values[key]) || len(validation.IsEnvVarName(key)) > 0 {
			withheld = append(withheld, key)
			delete(values, key)
		}
	}
	if len(withheld) > 0 {
		d.warnOfFile(upload, "left out what looks like credentials in %s: %s. "+
			"Give the app its values with --env-file, and the build what it needs with --build-var",
			name, strings.Join(withheld, ", "))
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

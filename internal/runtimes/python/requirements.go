package python

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/textfile"
)

// addRequirements follows a requirements file to the files and folders that it names. pip runs in dir. A file that
// is missing is left for pip to report.
func (d *dependencies) addRequirements(file, dir string) error {
	d.addInput(file)
	for files := []string{file}; len(files) > 0; files = files[1:] {
		file := files[0]
		text, err := textfile.Read(file)
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		for line := range strings.Lines(strings.ReplaceAll(string(text), "\\\n", "")) {
			option, value := splitRequirement(line)
			path := localPath(value, option != "")
			switch {
			case path == "" || filepath.IsAbs(path): // An absolute path names a file of the builder, not of the source.
			case option == "-r" || option == "-c":
				if included := resolve(filepath.Dir(file), path); !slices.Contains(d.followed, included) {
					d.followed = append(d.followed, included)
					d.addInput(included)
					files = append(files, included)
				}
			case option == "-f":
				d.addInput(resolve(filepath.Dir(file), path))
				d.addInput(resolve(dir, path))
			default:
				d.addLocal(localPackage{Path: resolve(dir, path), Editable: option == "-e"})
			}
		}
	}
	return nil
}

// splitRequirement returns a line's option in its short form, and its value. An option that names no file gives "".
func splitRequirement(line string) (option, value string) {
	line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
	if line = strings.TrimSpace(line); !strings.HasPrefix(line, "-") {
		line, _, _ = strings.Cut(line, " --")
		return "", line
	}
	for _, long := range []string{"--requirement", "--constraint", "--editable", "--find-links"} {
		short := long[1:3]
		for _, spelling := range []string{long + "=", long + " ", short} {
			if value, ok := strings.CutPrefix(line, spelling); ok {
				return short, strings.Trim(value, ` "'`)
			}
		}
	}
	return "", ""
}

// localPath returns the path in a requirement such as "../lib[extra]" or "lib @ file:../lib", or "" if it has none.
// After an option, a bare word is a path too.
func localPath(requirement string, afterOption bool) string {
	path, _, _ := strings.Cut(requirement, ";")
	if name, location, ok := strings.Cut(path, "@"); ok && !strings.ContainsAny(name, "/:") {
		path = location
	}
	path = strings.TrimSpace(path)
	if open := strings.LastIndex(path, "["); open > 0 && strings.HasSuffix(path, "]") {
		path = path[:open]
	}
	if location, ok := strings.CutPrefix(path, "file:"); ok {
		location, _, _ = strings.Cut(strings.TrimPrefix(location, "//"), "#")
		path, _ = url.PathUnescape(location)
		return path
	}
	isArchive := slices.Contains([]string{".whl", ".zip", ".gz", ".tgz"}, filepath.Ext(path))
	looksLikePath := afterOption || isArchive || strings.HasPrefix(path, ".") || strings.Contains(path, "/")
	if !looksLikePath || strings.Contains(path, ":") {
		return ""
	}
	return path
}

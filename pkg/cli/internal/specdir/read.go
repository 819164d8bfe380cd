package specdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/stage"
)

// Where things are, unless the user says otherwise.
const (
	DefaultPath       = "specs"
	DefaultIgnoreFile = ".specignore"
	deploymentFile    = "fission-deployment-config.yaml"
)

const maxFileBytes = 32 << 20

// Options says which directory to read, and how.
type Options struct {
	Path string
	// IgnoreFile lists the files to skip. A relative path starts from the directory.
	IgnoreFile string
	// Namespace is for the objects that name none or, with ForceNamespace, for all.
	Namespace      string
	ForceNamespace bool
	// Stage, if set, takes the place of both.
	Stage string
}

// reader gathers all that is wrong, so that one run shows it all.
type reader struct {
	*Directory
	options  Options
	problems Problems
	// identity is where the DeploymentConfig was found.
	identity *Source
	stages   stage.Config
	// variables is nil while there are none to replace.
	variables *strings.Replacer
	pending   []parsed
}

// Read parses every YAML file under a directory. It checks the form of each document, and
// leaves its meaning to Check. Beside an error it returns what it could read.
func Read(options Options) (*Directory, error) {
	r := newReader(options)
	if err := r.parseFiles(); err != nil {
		return r.Directory, err
	}
	if err := r.enterStage(); err != nil {
		return r.Directory, cmp.Or(r.problems.Err(), err)
	}
	r.addPending()
	if r.identity == nil && len(r.problems) == 0 {
		return r.Directory, fmt.Errorf("%s has no %s; make one with: %s",
			options.Path, kindDeployment, initCommand(options.Path))
	}
	return r.Directory, r.problems.Err()
}

func (r *reader) parseFiles() error {
	files, err := yamlFiles(r.options)
	for _, file := range files {
		text, err := readFile(file)
		if encoding, ok := errors.AsType[*textfile.EncodingError](err); ok {
			r.problems = append(r.problems, Problem{File: file, Line: encoding.Line, Message: encoding.Advice})
		} else if err != nil {
			r.problems = append(r.problems, Problem{File: file, Message: err.Error()})
		} else {
			r.parse(file, text)
		}
	}
	return err
}

func newReader(options Options) *reader {
	return &reader{Directory: &Directory{
		Path: options.Path, Root: filepath.Join(options.Path, ".."), Namespace: options.Namespace,
	}, options: options}
}

func initCommand(path string) string {
	if filepath.Clean(path) == DefaultPath {
		return "fission spec init"
	}
	return "fission spec init --specdir " + shellescape.Quote(path)
}

func readFile(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("this is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("the file is past the limit of %d MiB for one spec file", maxFileBytes>>20)
	}
	return textfile.ReadUTF8(file)
}

func yamlFiles(options Options) (files []string, err error) {
	if info, err := os.Stat(options.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no spec directory %q; name yours with --specdir, or make one with: %s",
			options.Path, initCommand(options.Path))
	} else if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; --specdir takes the folder that holds the specs", options.Path)
	}
	ignored, err := readIgnoreFile(options)
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(options.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		extension := strings.ToLower(filepath.Ext(name))
		// Emacs's locks and the Finder's metadata end in the name of the file that they are about.
		editorFile := strings.HasPrefix(filepath.Base(name), ".#") || strings.HasPrefix(filepath.Base(name), "._")
		isYAML := extension == ".yaml" || extension == ".yml"
		if err == nil && !entry.IsDir() && isYAML && !editorFile && !ignored(name) {
			files = append(files, filepath.Join(options.Path, name))
		}
		return err
	})
	return files, err
}

func readIgnoreFile(options Options) (func(name string) bool, error) {
	name := cmp.Or(options.IgnoreFile, DefaultIgnoreFile)
	file := name
	if !filepath.IsAbs(file) {
		file = filepath.Join(options.Path, file)
	}
	text, err := textfile.ReadPatterns(file)
	if err != nil && (name != DefaultIgnoreFile || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("reading the list of specs to skip: %w", err)
	}
	return pack.Ignored(text), nil
}

// Exists tells a spec directory from any other folder: it has the file that Init writes, or is
// called "specs" and mentions a DeploymentConfig. Its files need not be valid.
func Exists(path string) bool {
	if _, err := os.Stat(filepath.Join(path, deploymentFile)); err == nil {
		return true
	}
	if absolute, _ := filepath.Abs(path); filepath.Base(absolute) != DefaultPath {
		return false
	}
	files, _ := yamlFiles(Options{Path: path})
	return slices.ContainsFunc(files, func(file string) bool {
		text, err := readFile(file)
		if _, ok := errors.AsType[*textfile.EncodingError](err); ok {
			text, _ = textfile.Read(file)
		}
		return bytes.Contains(bytes.ToLower(text), bytes.ToLower([]byte(kindDeployment)))
	})
}

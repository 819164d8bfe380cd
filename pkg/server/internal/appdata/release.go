package appdata

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
)

const (
	// bytecodeFolder is where Python keeps what it has compiled.
	bytecodeFolder = "__pycache__"
	maxScriptBytes = 1 << 20
)

// Release is the code of one version of an app.
type Release struct {
	// ID is the same for releases with the same files, and is fit for a file's name.
	ID string
	// Open is called only if files are needed that are not on the disk.
	Open func(context.Context) (content *io.SectionReader, done func(), err error)
	// Filename is the name of an archive that is not unpacked: one that is no zip, or any if Whole is set.
	Filename string
	Whole    bool
	// Generated names the folders that tools fill, at any depth. A mixture of two releases would not work there, so a
	// release replaces its files in them whatever the app has done.
	Generated []string
	Limits    limits.Limits
}

// manifest lists the files of a release, and all their folders.
type manifest struct {
	File    string           `json:"file,omitempty"`
	Entries map[string]entry `json:"entries"`
}

type entry struct {
	Mode fs.FileMode `json:"mode"`
	// Sum is the SHA-256 of a file's content or a link's text. That of a generated file is of its compressed form.
	Sum string `json:"sum,omitempty"`
	// UnixSum is that of a file from Windows once package script has made it fit to run, which is no change of the app's.
	UnixSum   string `json:"unixSum,omitempty"`
	Generated bool   `json:"generated,omitempty"`
}

// isFile is true of a link too, and false of the zero entry.
func (e entry) isFile() bool { return e.Sum != "" }

// parkedName is an entry's name while it is not at its path.
func (e entry) parkedName(name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", e.Sum, e.Mode, name))
	return hex.EncodeToString(sum[:16])
}

func (m manifest) top() (top string) {
	for name, e := range m.Entries {
		if strings.Contains(name, "/") {
			continue
		}
		if top != "" || e.isFile() {
			return ""
		}
		top = name
	}
	return top
}

func (f Folder) manifestPath(id string) string { return f.file("releases", id+".json") }

// readManifest returns an empty one for the ID "".
func (f Folder) readManifest(id string) (m manifest, err error) {
	if id != "" {
		err = readJSON(f.manifestPath(id), &m)
	}
	return m, err
}

// archive is an opened release.
type archive struct {
	Release
	content *io.SectionReader
	// zipped is nil for a release that is a single file.
	zipped map[string]*zip.File
}

func openArchive(release Release, content *io.SectionReader) (*archive, error) {
	a := &archive{Release: release, content: content}
	if release.Whole || !pack.IsZip(content) {
		if !fs.ValidPath(release.Filename) || release.Filename == "." {
			return nil, fmt.Errorf("the file name %q would land outside its folder", release.Filename)
		}
		return a, nil
	}
	files, err := pack.List(content, content.Size(), release.Limits)
	a.zipped = make(map[string]*zip.File, len(files))
	for _, file := range files {
		a.zipped[file.Name] = file
	}
	return a, err
}

func (a *archive) open(name string) (io.ReadCloser, error) {
	if a.zipped == nil {
		return io.NopCloser(io.NewSectionReader(a.content, 0, a.content.Size())), nil
	}
	return a.zipped[name].Open()
}

func (a *archive) manifest(ctx context.Context) (manifest, error) {
	m, modes := manifest{Entries: map[string]entry{}}, map[string]fs.FileMode{}
	if a.zipped == nil {
		m.File, modes[a.Filename] = a.Filename, 0o755
	}
	for name, file := range a.zipped {
		modes[name] = file.Mode() & (fs.ModeDir | fs.ModeSymlink | fs.ModePerm)
	}
	for name, mode := range modes {
		if err := ctx.Err(); err != nil {
			return m, err
		}
		folder := name
		if !mode.IsDir() {
			e, err := a.describe(name, mode)
			if err != nil {
				return m, fmt.Errorf("reading %q: %w", name, err)
			}
			m.Entries[name], folder = e, path.Dir(name)
		}
		for ; folder != "." && !m.Entries[folder].Mode.IsDir(); folder = path.Dir(folder) {
			if stated, ok := modes[folder]; ok && !stated.IsDir() {
				return m, fmt.Errorf("the zip has %q both as a file and as a folder", folder)
			}
			m.Entries[folder] = entry{Mode: fs.ModeDir, Generated: a.isGenerated(folder)}
		}
	}
	return m, nil
}

func (a *archive) isGenerated(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == bytecodeFolder || slices.Contains(a.Generated, part)
	})
}

func (a *archive) describe(name string, mode fs.FileMode) (e entry, err error) {
	e = entry{Mode: mode, Generated: a.zipped != nil && a.isGenerated(name)}
	if e.Generated { // These are most of the bytes, and are never compared with the disk.
		raw, err := a.zipped[name].OpenRaw()
		if err != nil {
			return e, err
		}
		e.Sum, err = sumOf(raw)
		return e, err
	}
	content, err := a.open(name)
	if err != nil {
		return e, err
	}
	defer content.Close()
	beginning, err := io.ReadAll(io.LimitReader(content, maxScriptBytes))
	if err != nil {
		return e, err
	}
	converted := bytes.ReplaceAll(bytes.TrimPrefix(beginning, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	if len(converted) < len(beginning) && len(beginning) < maxScriptBytes {
		e.UnixSum, _ = sumOf(bytes.NewReader(converted))
	}
	e.Sum, err = sumOf(io.MultiReader(bytes.NewReader(beginning), content))
	return e, err
}

func sumOf(content io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), err
}

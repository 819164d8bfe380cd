// Package site serves a function's package as files, from the router itself.
//
// The controller picks the files that may be served out of the package, so sources, dependencies and env files never
// reach a router. A router lays them out in one file that it maps into memory, which leaves caching to the kernel.
package site

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// ExportPath is where the controller answers a POST of table.SiteFiles with a zip of them.
const ExportPath = "/internal/site"

// These bound one site.
const (
	maxBytes = 1 << 30
	maxFiles = 100_000
)

// Exporter is the controller's half.
type Exporter struct {
	Open   workload.OpenArchive
	Cache  *store.Cache
	Limits limits.Limits
}

// Export serves ExportPath.
func (e Exporter) Export(w http.ResponseWriter, r *http.Request) error {
	var wanted table.SiteFiles
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4*api.MaxLiteralSize)).Decode(&wanted); err != nil {
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	out := &startedWriter{Writer: w}
	err := e.export(r.Context(), wanted, out)
	switch {
	case err == nil:
		return nil
	case out.started:
		panic(http.ErrAbortHandler)
	}
	// Any 5xx would make a router try again, as it does while the controller restarts.
	return web.Errorf(http.StatusFailedDependency, "%v", err)
}

type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.Writer.Write(data)
}

func (e Exporter) export(ctx context.Context, wanted table.SiteFiles, out io.Writer) error {
	code := wanted.Code
	if code.Empty() {
		code.Literal = e.storedLiteral(code.Checksum.Sum, wanted.LiteralSize)
	}
	if len(code.Literal) > 0 {
		return export(bytes.NewReader(code.Literal), int64(len(code.Literal)), wanted, e.Limits, out)
	}
	name, err := e.Open(ctx, code)
	if err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return export(file, size, wanted, e.Limits, out)
}

func (e Exporter) storedLiteral(sum string, size int) []byte {
	var archives []*api.Archive
	for _, pkg := range store.All[*api.Package](e.Cache) {
		archives = append(archives, &pkg.Spec.Deployment)
	}
	for _, revision := range store.All[*api.FunctionRevision](e.Cache) {
		archives = append(archives, &revision.Spec.Package.Deployment)
	}
	for _, archive := range archives {
		if len(archive.Literal) == size && archive.SHA256() == sum {
			return archive.Literal
		}
	}
	return nil
}

// export copies the entries as they are compressed, so it costs little more than reading them.
func export(content io.ReaderAt, size int64, wanted table.SiteFiles, bounds limits.Limits, out io.Writer) error {
	if !pack.IsZip(content) {
		return exportSingle(io.NewSectionReader(content, 0, size), cmp.Or(wanted.Code.Filename, indexPage), out)
	}
	if err := pack.Check(content, size, bounds); err != nil {
		return err
	}
	archive, err := zip.NewReader(content, size)
	if archive == nil {
		return err
	}
	chosen, err := choose(archive, wanted)
	if err != nil {
		return err
	}
	result := zip.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		renamed := *chosen[name]
		renamed.Name = name
		if err := result.Copy(&renamed); err != nil {
			return err
		}
	}
	return result.Close()
}

func exportSingle(content *io.SectionReader, name string, out io.Writer) error {
	if err := checkSize(1, uint64(content.Size())); err != nil {
		return err
	}
	result := zip.NewWriter(out)
	if isServed(name, false) {
		entry, err := result.Create(name)
		if err != nil {
			return err
		}
		if _, err := io.Copy(entry, content); err != nil {
			return err
		}
	}
	return result.Close()
}

func checkSize(files int, size uint64) error {
	if files > maxFiles || size > maxBytes {
		return fmt.Errorf("the site has more than the limit of %d files or %d MiB", maxFiles, maxBytes>>20)
	}
	return nil
}

// entries are the files and links of a zip, by their clean names.
type entries struct {
	byName map[string]*zip.File
	sorted []string
}

// below lists the names in a folder, at any depth, and the start that they share.
func (e entries) below(folder string) (names []string, prefix string) {
	if folder == "." {
		return e.sorted, ""
	}
	from, _ := slices.BinarySearch(e.sorted, folder+"/")
	to, _ := slices.BinarySearch(e.sorted, folder+"0") // It is the character after the slash.
	return e.sorted[from:to], folder + "/"
}

// root finds the site's folder, also in a zip that was made of the app's folder rather than of its content.
func (e entries) root(wanted table.SiteFiles) (string, error) {
	root := path.Join(".", wanted.App, wanted.Directory)
	found, _ := e.below(root)
	if len(e.sorted) > 0 && wanted.App == "" && (root == "." || len(found) == 0) {
		top, _, _ := strings.Cut(e.sorted[0], "/")
		if inside, _ := e.below(top); len(inside) == len(e.sorted) && isServed(top, false) {
			root = path.Join(top, root)
			found, _ = e.below(root)
		}
	}
	if len(found) == 0 {
		return "", fmt.Errorf("the package has no files in the folder %q\n"+
			"Name the folder that the build writes with: fission deploy --static DIR", path.Clean(wanted.Directory))
	}
	return root, nil
}

// choose returns the entries that are served, by their names in the site.
func choose(archive *zip.Reader, wanted table.SiteFiles) (map[string]*zip.File, error) {
	all := entries{byName: map[string]*zip.File{}}
	for _, file := range archive.File {
		name := strings.ReplaceAll(file.Name, `\`, "/")
		if !strings.HasSuffix(name, "/") && !file.Mode().IsDir() && !strings.HasPrefix(name, "__MACOSX/") {
			all.byName[path.Clean(name)] = file
		}
	}
	all.sorted = slices.Sorted(maps.Keys(all.byName))
	root, err := all.root(wanted)
	if err != nil {
		return nil, err
	}
	chosen, size := map[string]*zip.File{}, uint64(0)
	names, prefix := all.below(root)
	for _, name := range names {
		for rest, file := range all.resolve(name, prefix, isProject(wanted)) {
			if served := name[len(prefix):] + rest; isServed(served, isProject(wanted)) {
				chosen[served], size = file, size+file.UncompressedSize64
			}
		}
		if err := checkSize(len(chosen), size); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// resolve returns the files that an entry stands for, by what each adds to its name. A link is followed once, and
// leads to nothing that would be hidden under its own name.
func (e entries) resolve(name, site string, project bool) map[string]*zip.File {
	file := e.byName[name]
	if !isLink(file) {
		return map[string]*zip.File{"": file}
	}
	const longestTarget = 4096
	content, err := file.Open()
	if err != nil {
		return nil
	}
	defer content.Close()
	written, _ := io.ReadAll(io.LimitReader(content, longestTarget))
	target, files := path.Join(path.Dir(name), string(written)), map[string]*zip.File{}
	inside, _ := e.below(target)
	for _, other := range append([]string{target}, inside...) {
		own, inSite := strings.CutPrefix(other, site)
		rest, below := strings.CutPrefix(other, target)
		if file := e.byName[other]; file != nil && below && !isLink(file) && isServed(own, project || !inSite) {
			files[rest] = file
		}
	}
	return files
}

func isLink(file *zip.File) bool { return file.Mode()&fs.ModeSymlink != 0 }

// isProject reports whether a site is the project's own folder, and so lies among its sources.
func isProject(files table.SiteFiles) bool { return path.Clean(files.Directory) == "." }

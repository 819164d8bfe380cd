package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// PlaceCode puts a function's code at target, in place of what was there: a folder with a
// zip's entries, or else the archive itself as a file.
func PlaceCode(
	ctx context.Context, open workload.OpenArchive, load *workload.Load, target string, bounds limits.Limits,
) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	unshared := placer{open: open, limits: bounds}
	_, _, err := unshared.place(ctx, load.Code, load.Environment.Spec.KeepArchive, target, target)
	if err != nil {
		_ = os.RemoveAll(target)
	}
	return err
}

// placer puts archives on disk.
type placer struct {
	open   workload.OpenArchive
	limits limits.Limits
	shared *pack.Shared
	part   pack.Part
}

// place unpacks a zip into folder, or else copies the archive to file. It returns which.
func (p placer) place(
	ctx context.Context, archive api.Archive, keep bool, folder, file string,
) (path string, size int64, err error) {
	content, done, err := openContent(ctx, p.open, archive)
	if err != nil {
		return "", 0, err
	}
	defer done()
	if !keep && pack.IsZip(content) {
		size, err = p.shared.Unpack(ctx, p.part, content, content.Size(), folder, p.limits)
		return folder, size, err
	}
	return file, content.Size(), pack.WriteFile(file, content, 0o755)
}

func openContent(
	ctx context.Context, open workload.OpenArchive, archive api.Archive,
) (content *io.SectionReader, done func(), err error) {
	if literal := archive.Literal; len(literal) > 0 {
		return io.NewSectionReader(bytes.NewReader(literal), 0, int64(len(literal))), func() {}, nil
	}
	path, err := open(ctx, archive)
	if err != nil {
		return nil, nil, err
	}
	stored, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	size, err := stored.Seek(0, io.SeekEnd)
	if err != nil {
		stored.Close()
		return nil, nil, err
	}
	return io.NewSectionReader(stored, 0, size), func() { stored.Close() }, nil
}

// PlaceSecrets writes a function's Secrets and ConfigMaps as <dir>/<namespace>/<name>/<key>.
// Anyone who can enter the folders can read them, since an image may run as any user.
func PlaceSecrets(load *workload.Load, secretsDir, configsDir string) error {
	err := errors.Join(os.MkdirAll(secretsDir, 0o755), os.MkdirAll(configsDir, 0o755))
	write := func(dir, namespace, name, key string, value []byte) {
		if !filepath.IsLocal(key) {
			err = errors.Join(err, errors.New(name+" has a key that cannot name a file: "+key))
			return
		}
		path := filepath.Join(dir, namespace, name, key)
		if held, readErr := os.ReadFile(path); readErr == nil && bytes.Equal(held, value) {
			return // An earlier instance in the same pod may be reading it.
		}
		err = errors.Join(err, pack.WriteFile(path, bytes.NewReader(value), 0o644))
	}
	for _, secret := range load.Secrets {
		for key, value := range secret.Data {
			write(secretsDir, secret.Namespace, secret.Name, key, value)
		}
	}
	for _, config := range load.ConfigMaps {
		for key, value := range config.Data {
			write(configsDir, config.Namespace, config.Name, key, []byte(value))
		}
		for key, value := range config.BinaryData {
			write(configsDir, config.Namespace, config.Name, key, value)
		}
	}
	return err
}

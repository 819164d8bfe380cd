// Package statefile keeps the controller's small files, which are replaced whole: on its volume, or in a bucket.
package statefile

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/web"
)

// Folder is where such files are.
type Folder interface {
	read(name string) ([]byte, error)
	write(name string, content []byte) error
}

// File holds one value as JSON.
type File struct {
	Folder Folder
	Name   string
}

// Write returns once the value would survive a crash. Nil empties the file.
func (f File) Write(value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	} else if string(text) == "null" {
		text = nil
	}
	return f.Folder.write(f.Name, text)
}

// Read leaves value alone if the file is missing or empty, or was not written to its end.
func (f File) Read(value any) error {
	text, err := f.Folder.read(f.Name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(text) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// Local is the path of a folder.
type Local string

func (l Local) read(name string) ([]byte, error) { return os.ReadFile(filepath.Join(string(l), name)) }

// write leaves the old content or the new, whenever it is killed.
func (l Local) write(name string, content []byte) error {
	path := filepath.Join(string(l), name)
	if len(content) == 0 { // Emptying a file is one step already, and needs no room on the disk.
		return syncFile(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600))
	}
	if err := atomicfile.WriteBytes(path, content); err != nil {
		return err
	}
	return syncFile(os.Open(string(l))) // A rename is durable once its folder is.
}

func syncFile(file *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

type sealed struct {
	bucket *bucket.Bucket
	cipher cipher.AEAD
}

// InBucket encrypts the files with a key that comes from the installation's token, since they may hold Secrets.
func InBucket(b *bucket.Bucket, token string) Folder {
	key := sha256.Sum256([]byte(web.Derive(token, "state files")))
	block, _ := aes.NewCipher(key[:]) // Neither fails with a key of this size.
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return sealed{b, gcm}
}

// read takes a file that does not open for a missing one: it is from before an uninstall, which drops the token.
func (s sealed) read(name string) ([]byte, error) {
	content, err := s.bucket.Read(name)
	if err != nil {
		return nil, err
	}
	if content, err = s.cipher.Open(nil, nil, content, []byte(name)); err != nil {
		return nil, fs.ErrNotExist
	}
	return content, nil
}

func (s sealed) write(name string, content []byte) error {
	return s.bucket.Put(name, s.cipher.Seal(nil, nil, content, []byte(name)))
}

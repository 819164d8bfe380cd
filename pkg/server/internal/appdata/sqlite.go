package appdata

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A database is copied as a power cut would leave it, with its log or journal, from which SQLite recovers as it opens
// the copy. For that to be one moment, the copy takes the locks that a reader takes. They are described in
// https://www.sqlite.org/lockingv3.html and https://www.sqlite.org/walformat.html.
const (
	databaseMagic = "SQLite format 3\x00"
	// The byte at modeOffset is walMode in a database that has a write-ahead log.
	modeOffset, walMode = 18, 2
	walHeaderBytes      = 32

	// A reader locks the pending byte of the database for a moment, and then holds the shared range.
	pendingByte, sharedFirst, sharedBytes = 1 << 30, 1<<30 + 2, 510
	// In the log's index, the first read lock keeps checkpoints from writing to the database. Any other keeps the log
	// from being started again.
	firstReadLock, lastReadLock = 123, 127

	// A lock on a database without a log holds up the app's commits, so copies without it are tried first.
	triesWithoutLock = 3
	databaseWait     = 30 * time.Second
)

var errBusy = errors.New("the app kept this database locked, and kept writing to it, for " + databaseWait.String())

func (e exporter) isDatabase(name string) bool {
	file, _, err := e.open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return bytes.HasPrefix(beginningOf(file, len(databaseMagic)), []byte(databaseMagic))
}

func beginningOf(file io.ReaderAt, size int) []byte {
	beginning := make([]byte, size)
	_, _ = file.ReadAt(beginning, 0)
	return beginning
}

func hasLog(database *os.File) bool {
	return beginningOf(database, modeOffset+1)[modeOffset] == walMode
}

func (e exporter) sendDatabase(ctx context.Context, name string) error {
	deadline := time.Now().Add(databaseWait)
	for try := 1; time.Now().Before(deadline) && ctx.Err() == nil; try++ {
		if sent, err := e.tryDatabase(name, try > triesWithoutLock); sent || err != nil {
			return err
		}
		time.Sleep(lockPause)
	}
	return errBusy
}

func (e exporter) tryDatabase(name string, mayHoldUp bool) (sent bool, err error) {
	database, _, err := e.open(name)
	if err != nil {
		return false, err
	}
	defer database.Close()
	locked := (mayHoldUp || hasLog(database)) && lockShared(database)
	if locked && hasLog(database) {
		return e.tryWithLog(name, database)
	}
	// This also copies the database of an app that holds its exclusive lock for good.
	copies, before := &fileCopies{exporter: e}, e.statParts(name)
	defer copies.close()
	for _, info := range before {
		if !locked && info != nil {
			time.Sleep(untilQuiet(info))
		}
	}
	for _, part := range partsOf(name) {
		if _, err := copies.add(part); ignoreMissing(err) != nil {
			return false, err
		}
	}
	for i, after := range e.statParts(name) {
		if !locked && (before[i] != nil || after != nil) && !isSame(before[i], after) {
			return false, nil
		}
	}
	database.Close() // The app need not wait for the network.
	return true, copies.send()
}

func partsOf(name string) []string { return []string{name, name + walEnding, name + journalEnding} }

func (e exporter) statParts(name string) (infos []fs.FileInfo) {
	for _, part := range partsOf(name) {
		info, _ := e.root.Stat(part)
		infos = append(infos, info)
	}
	return infos
}

// tryWithLog needs the shared lock. It holds up no writer: the log just grows until the database has been sent.
func (e exporter) tryWithLog(name string, database *os.File) (sent bool, err error) {
	info, err := database.Stat()
	if err != nil {
		return false, err
	}
	// If the app has not opened the database yet, it will find these locks on the index when it does.
	index, err := e.root.OpenFile(name+indexEnding, os.O_RDWR|os.O_CREATE, info.Mode().Perm())
	if err != nil {
		return false, err
	}
	defer index.Close()
	if !lockBytes(index, unix.F_RDLCK, firstReadLock, 1) || !lockBytes(index, unix.F_RDLCK, lastReadLock, 1) {
		return false, nil
	}
	copies := &fileCopies{exporter: e}
	defer copies.close()
	// A writer that had decided to start the log again before these locks were taken may still do so.
	if intact, err := copies.add(name + walEnding); ignoreMissing(err) != nil || err == nil && !intact {
		return false, ignoreMissing(err)
	}
	if info, err = database.Stat(); err != nil {
		return false, err
	}
	if err := e.write(headerOf(name, info), database); err != nil {
		return false, err
	}
	return true, copies.send()
}

func lockShared(database *os.File) bool {
	defer lockBytes(database, unix.F_UNLCK, pendingByte, 1)
	return lockBytes(database, unix.F_RDLCK, pendingByte, 1) && lockBytes(database, unix.F_RDLCK, sharedFirst, sharedBytes)
}

// lockBytes does not wait. The lock ends when the file is closed.
func lockBytes(file *os.File, kind int16, start, length int64) bool {
	return unix.FcntlFlock(file.Fd(), setFileLock, &unix.Flock_t{Type: kind, Start: start, Len: length}) == nil
}

// fileCopies holds files on the local disk, since a copy that turns out torn cannot be taken back from the stream.
type fileCopies struct {
	exporter
	headers []*tar.Header
	files   []*os.File
}

// add reports whether the file still begins as its copy does.
func (c *fileCopies) add(name string) (intact bool, err error) {
	file, info, err := c.open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	copied, err := temporaryFile()
	if err != nil {
		return false, fmt.Errorf("making a temporary copy: %s", err) //nolint:errorlint // It is not the app's file.
	}
	header := headerOf(name, info)
	c.headers, c.files = append(c.headers, header), append(c.files, copied)
	if header.Size, err = io.Copy(copied, io.LimitReader(file, info.Size())); err != nil {
		return false, err
	}
	return bytes.Equal(beginningOf(file, walHeaderBytes), beginningOf(copied, walHeaderBytes)), nil
}

func (c *fileCopies) send() error {
	for i, header := range c.headers {
		if err := c.write(header, io.NewSectionReader(c.files[i], 0, header.Size)); err != nil {
			return err
		}
	}
	return nil
}

func (c *fileCopies) close() {
	for _, file := range c.files {
		file.Close()
	}
}

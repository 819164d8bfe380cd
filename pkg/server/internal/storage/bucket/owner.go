package bucket

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
)

// An installation deletes what it does not use, so two that shared a prefix would delete each other's data.
// This file, at the top of the prefix, names the only one that may use it.
const ownerFile = "owner-v1.json"

type marker struct {
	Installation string `json:"installation"`
}

// ErrNoOwner says that no installation has claimed the prefix.
var ErrNoOwner = errors.New("no installation has claimed it")

// ErrForeign says that the prefix is another installation's.
var ErrForeign = errors.New("it belongs to another installation")

// CheckOwner fails unless the prefix is this installation's.
func (b *Bucket) CheckOwner() error {
	top := b.top()
	text, err := top.Read(ownerFile)
	var found marker
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", top, ErrNoOwner)
	case err != nil:
		return err
	case json.Unmarshal(text, &found) != nil || found.Installation != b.owner:
		return fmt.Errorf("%s: %w (%s names %q, and this is %q)", top, ErrForeign, ownerFile, found.Installation, b.owner)
	}
	return nil
}

// Claim makes the prefix this installation's, whoever had it.
func (b *Bucket) Claim() error {
	text, err := json.Marshal(marker{b.owner})
	if err != nil {
		return err
	}
	return b.top().Put(ownerFile, text)
}

func (b *Bucket) top() *Bucket {
	top := *b
	top.prefix = b.topPrefix
	return &top
}

func (b *Bucket) String() string { return "s3://" + b.name + "/" + b.prefix }

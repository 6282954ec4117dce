// Package state keeps what the wrappers of one project share, in .grit/state:
//
//	paused             an empty file; while it exists, the project is paused
//	rates.json         when each token bucket will be full again
//	labels.json        each agent's label, and what raised it
//	held/KEY.json      a call that waits for a person; KEY is the hash of the call
//	details/KEY.json   the rules that held it, its paths, and who approved it
//	standing.json      approvals that last for a time
//	values/ID.json     the value behind var://ID
//	tag.json           the tag in this project's redaction markers
//	running/*.json     a wrapper, for as long as it holds a lock on the file
//
// Each JSON file is a [jsonfile] document. State that cannot be read is an
// error, never a fresh start, and reading creates nothing.
package state

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

// A Store is one project's state. It is safe for concurrent use.
type Store struct {
	dir    string
	backup *backup.Backup
	dry    bool
}

// Open returns the store in dir, which need not exist. It touches no file.
func Open(dir string, b *backup.Backup) *Store { return &Store{dir: dir, backup: b} }

// Peek returns a view of s on which Take, Raise, Hold, Redeem, Put and Tag
// give the answer that they would give on s, and write nothing.
func (s *Store) Peek() *Store { return &Store{dir: s.dir, backup: s.backup, dry: true} }

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

func file[T any](s *Store, name, loss string) jsonfile.File[T] {
	return jsonfile.File[T]{Path: s.path(name), Loss: loss, Dry: s.dry, Backup: s.backup}
}

func now() time.Time { return time.Now().UTC() }

// Paused reports whether the project is paused. It says yes with an error.
func (s *Store) Paused() (paused bool, err error) {
	look := func() error {
		_, err := os.Lstat(s.path("paused"))
		paused = !errors.Is(err, fs.ErrNotExist)
		return ignoreMissing(err)
	}
	err = look()
	if !paused {
		err = s.backup.Confirm(look)
	}
	return paused || err != nil, err
}

// Pause stops every wrapper at its next call, and reports whether that is a change.
// An emergency stop must not wait or fail, so it holds before any lock is taken, and writes no byte.
func (s *Store) Pause() (changed bool, _ error) {
	create := func() error {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		f, err := os.OpenFile(s.path("paused"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		if err != nil {
			return err
		}
		changed = true
		return errors.Join(f.Close(), durable.SyncFolders(durable.OS{}, s.dir))
	}
	err := create()
	// The pause holds even if it cannot be kept from a deletion, and the open call reports that fault.
	if kept := s.backup.Save(s.path("paused"), create); errors.Is(err, fs.ErrNotExist) {
		err = kept
	}
	return changed, jsonfile.Inaccessible(err)
}

// Resume ends a pause, and reports whether there was one.
func (s *Store) Resume() (bool, error) {
	paused, err := s.Paused()
	if !paused || err != nil {
		return false, err
	}
	path := s.path("paused")
	err = s.backup.Remove(path, func() error { return ignoreMissing(jsonfile.Remove(path)) })
	return err == nil, err
}

type tagDoc struct {
	Tag string `json:"tag"`
}

// Tag returns the eight hex digits that mark a redaction as this project's, made on first need.
func (s *Store) Tag() (tag string, err error) {
	f := file[tagDoc](s, "tag.json", "lets an agent write earlier redaction markers into files")
	err = f.Update(func(doc *tagDoc) bool {
		tag = doc.Tag
		if tag != "" {
			return false
		}
		var b [4]byte
		_, _ = rand.Read(b[:]) // never fails
		tag = hex.EncodeToString(b[:])
		doc.Tag = tag
		return true
	})
	return tag, err
}

// Package jsonfile keeps small JSON documents that many processes share.
//
// A document is one object whose "version" member is 1. It is replaced whole,
// by a rename, so a reader takes no lock and a writer may be killed at any
// instant. A missing file is the empty document. Any other file that cannot be
// understood is an error, and is never written over.
package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/stamp"
)

const (
	version = 1
	maxSize = 64 << 20
)

// A File is a document whose members, besides the version, are the fields of the struct T.
type File[T any] struct {
	Path string
	// Lock is the file that writers take turns on; by default, Path + ".lock".
	// It is on the same file system as Path.
	Lock string
	// Loss ends the sentence "delete it, which ..." in the advice for a damaged file.
	Loss string
	// Committed is for a file that people keep in git: indented, and not private.
	Committed bool
	// NoSync is for a file that changes at every call and is worth less than a sync.
	NoSync bool
	// Dry makes Update and Take compute their answer and write nothing.
	Dry bool
	// Backup is set for a file in .grit/, which is not missing just because a call is deleting it.
	Backup *backup.Backup
}

type document[T any] struct {
	Version int `json:"version"`
	Body    T   `json:",embed"`
}

// Read returns the document, or the zero T if there is no file.
func (f File[T]) Read() (T, error) { return f.decodeLoaded(f.load()) }

func (f File[T]) decodeLoaded(data []byte, err error) (T, error) {
	if err != nil {
		return *new(T), err
	}
	return f.decode(data)
}

// load returns nil for a missing file, and only for that.
func (f File[T]) load() ([]byte, error) {
	data, err := f.readOnce()
	if err == nil && data == nil {
		return f.confirmMissing()
	}
	return data, err
}

// confirmMissing is load for a file that has just been found missing.
func (f File[T]) confirmMissing() (data []byte, err error) {
	err = f.Backup.Confirm(func() (err error) {
		data, err = f.readOnce()
		return err
	})
	return data, err
}

func (f File[T]) readOnce() ([]byte, error) {
	// Without O_NONBLOCK, a pipe in the file's place would stall the call.
	in, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, Inaccessible(err)
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return nil, Inaccessible(err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, f.Damaged(fmt.Errorf("not a regular file of at most %d MiB", maxSize>>20))
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(in, data)
	return data, Inaccessible(err)
}

func (f File[T]) decode(data []byte) (T, error) {
	var none T
	if data == nil {
		return none, nil
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var doc document[T]
	err := json.Unmarshal(data, &doc, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	if err == nil && doc.Version == version {
		return doc.Body, nil
	}
	var header document[struct{}]
	switch {
	case json.Unmarshal(data, &header) == nil && header.Version > version:
		return none, hint.With(
			fmt.Errorf("%s has format version %d, and this grit reads version %d", f.Path, header.Version, version),
			"upgrade grit")
	case bytes.HasPrefix(data, []byte("<<<<<<<")) || bytes.Contains(data, []byte("\n<<<<<<<")):
		return none, hint.With(
			fmt.Errorf("%s has merge conflict markers in it", f.Path),
			"finish the merge: keep what you accept from each side, and remove the marker lines")
	case err == nil:
		err = errors.New("it has no format version")
	}
	return none, f.Damaged(err)
}

// Damaged is the error for a file whose content is wrong in the way that cause says.
func (f File[T]) Damaged(cause error) error {
	return hint.With(fmt.Errorf("%s is damaged: %w", f.Path, cause), "restore the file, or delete it, which %s", f.Loss)
}

// Inaccessible adds advice to an error from the file system. It returns nil if err is nil.
func Inaccessible(err error) error {
	return hint.With(err, "check that the path is yours to read and write, and that its disk has room")
}

// A Cache spares a caller that reads one file again and again the reading, and
// while the file is too new for its metadata to be trusted, the decoding.
type Cache[T any] struct {
	mu    sync.Mutex
	proof stamp.Proof
	data  []byte
	doc   T
}

// Read is f.Read, except that the result is shared and must not be changed.
func (c *Cache[T]) Read(f File[T]) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.proof.Check(f.Path, func() error {
		data, err := f.load()
		if err != nil || c.data != nil && data != nil && bytes.Equal(data, c.data) {
			return err
		}
		doc, err := f.decode(data)
		if err == nil {
			c.data, c.doc = data, doc
		}
		return err
	})
	switch {
	case err == nil:
		return c.doc, nil
	case errors.Is(err, fs.ErrNotExist):
		return f.decodeLoaded(f.confirmMissing())
	case hint.Of(err) == "":
		err = Inaccessible(err)
	}
	return *new(T), err
}

package jsonfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

const lockWait = 30 * time.Second

// Update lets edit change the document, and stores it if edit returns true.
//
// edit is first tried with no lock, so that an update which changes nothing
// creates nothing. It may therefore run twice, and the last run is the one that counts.
func (f File[T]) Update(edit func(*T) bool) error {
	_, err := f.change(edit, f.write)
	return err
}

// Take removes the file if want returns true for it. Of many racing callers, one gets true.
func (f File[T]) Take(want func(*T) bool) (bool, error) {
	return f.change(want, func(T) error { return Remove(f.Path) })
}

func (f File[T]) change(decide func(*T) bool, commit func(T) error) (bool, error) {
	doc, err := f.Read()
	if err != nil || !decide(&doc) {
		return false, err
	}
	if f.Dry {
		return true, nil
	}
	lock, err := f.lock()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	doc, err = f.Read()
	if err != nil || !decide(&doc) {
		return false, err
	}
	err = commit(doc)
	return err == nil, err
}

func (f File[T]) lockPath() string { return cmp.Or(f.Lock, f.Path+".lock") }

func (f File[T]) lock() (*flock.Flock, error) {
	for _, path := range []string{f.lockPath(), f.Path} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, Inaccessible(err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(f.lockPath())
	_, err := lock.TryLockContext(ctx, time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, hint.With(fmt.Errorf("%s has been locked for %v", f.lockPath(), lockWait),
			"look for a suspended grit process, and resume or end it")
	}
	return lock, Inaccessible(err)
}

func (f File[T]) write(body T) error {
	perm := fs.FileMode(0o600)
	options := []json.Options{json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}
	if f.Committed {
		perm, options = 0o644, append(options, jsontext.WithIndent("  "))
	}
	data, err := json.Marshal(document[T]{version, body}, options...)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.Path, err)
	}
	if len(data) >= maxSize {
		return hint.With(fmt.Errorf("%s would grow past %d MiB", f.Path, maxSize>>20), "delete it, which %s", f.Loss)
	}
	// One temporary name for each lock lets the next writer clear what a killed one left.
	file := durable.File{Path: f.Path, Perm: perm, Temp: f.lockPath() + ".new"}
	if f.NoSync {
		file.Sync = durable.SyncNone
	}
	return Inaccessible(replaceInFolders(file, append(data, '\n')))
}

// replaceInFolders makes the folders again if they go during the write, as they do while a call is deleting .grit/.
func replaceInFolders(file durable.File, data []byte) error {
	const tries = 5
	err := file.Replace(data)
	for try := 1; errors.Is(err, fs.ErrNotExist) && try < tries; try++ {
		err = errors.Join(os.MkdirAll(filepath.Dir(file.Temp), 0o700), os.MkdirAll(filepath.Dir(file.Path), 0o700))
		if err == nil {
			err = file.Replace(data)
		}
	}
	return err
}

// Remove deletes a file so that it stays deleted after a power cut.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return Inaccessible(err)
	}
	return Inaccessible(durable.SyncFolders(durable.OS{}, filepath.Dir(path)))
}

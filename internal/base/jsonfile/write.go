package jsonfile

import (
	"bytes"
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
// creates nothing. It may therefore run more than once, and the last run is the one that counts.
func (f File[T]) Update(edit func(*T) bool) error {
	_, err := f.change(edit, f.encode)
	return err
}

// Take removes the file if want returns true for it. Of many racing callers, one gets true.
func (f File[T]) Take(want func(*T) bool) (bool, error) {
	return f.change(want, func(T) ([]byte, error) { return nil, nil })
}

// change gives the file the content that encode returns, where nil stands for no file.
func (f File[T]) change(decide func(*T) bool, encode func(T) ([]byte, error)) (changed bool, _ error) {
	doc, err := f.Read()
	if err != nil || !decide(&doc) {
		return false, err
	}
	if f.Dry {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	err = f.Backup.Retry(func() error {
		lock, err := f.lock(ctx)
		if err != nil {
			return err
		}
		defer lock.Close()
		before, err := f.load()
		doc, err := f.decodeLoaded(before, err)
		if err != nil || !decide(&doc) {
			return err
		}
		after, err := encode(doc)
		if err != nil {
			return err
		}
		err = f.commit(before, after)
		changed = err == nil
		return err
	})
	return changed, err
}

// commit takes the file from one content to another. A call may have deleted the
// lock's file, which then excludes nobody, so beside one it looks at the content again.
func (f File[T]) commit(before, after []byte) error {
	throughBackup, store := f.Backup.Save, func() error { return f.write(after) }
	if after == nil {
		throughBackup, store = f.Backup.Remove, f.remove
	}
	stored := false
	return throughBackup(f.Path, func() error {
		if stored || f.Backup.Exists() {
			switch now, err := f.readOnce(); {
			case err != nil:
				return err
			case stored && bytes.Equal(now, after):
				return nil
			case !bytes.Equal(now, before):
				return hint.With(fmt.Errorf("%s keeps changing while a call deletes its folder", f.Path), "try again once that call has ended")
			}
		}
		err := store()
		stored = stored || err == nil
		return err
	})
}

func (f File[T]) lockPath() string { return cmp.Or(f.Lock, f.Path+".lock") }

func (f File[T]) makeFolders() error {
	return cmp.Or(os.MkdirAll(filepath.Dir(f.lockPath()), 0o700), os.MkdirAll(filepath.Dir(f.Path), 0o700))
}

func (f File[T]) lock(ctx context.Context) (*flock.Flock, error) {
	if err := f.makeFolders(); err != nil {
		return nil, Inaccessible(err)
	}
	lock := flock.New(f.lockPath())
	_, err := lock.TryLockContext(ctx, time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, hint.With(fmt.Errorf("%s has been locked for %v", f.lockPath(), lockWait),
			"look for a suspended grit process, and resume or end it")
	}
	return lock, Inaccessible(err)
}

func (f File[T]) encode(body T) ([]byte, error) {
	options := []json.Options{json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}
	if f.Committed {
		options = append(options, jsontext.WithIndent("  "))
	}
	data, err := json.Marshal(document[T]{version, body}, options...)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", f.Path, err)
	}
	if len(data) >= maxSize {
		return nil, hint.With(fmt.Errorf("%s would grow past %d MiB", f.Path, maxSize>>20), "delete it, which %s", f.Loss)
	}
	return append(data, '\n'), nil
}

func (f File[T]) write(data []byte) error {
	// One temporary name for each lock lets the next writer clear what a killed one left.
	file := durable.File{Path: f.Path, Temp: f.lockPath() + ".new"}
	if f.Committed {
		file.Perm = 0o644
	}
	if f.NoSync {
		file.Sync = durable.SyncNone
	}
	err := file.Replace(data)
	if errors.Is(err, fs.ErrNotExist) { // a folder with no file in it does not come back after a deletion
		err = f.makeFolders()
		if err == nil {
			err = file.Replace(data)
		}
	}
	return Inaccessible(err)
}

func (f File[T]) remove() error {
	if err := Remove(f.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Remove deletes a file so that it stays deleted after a power cut.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return Inaccessible(err)
	}
	return Inaccessible(durable.SyncFolders(durable.OS{}, filepath.Dir(path)))
}

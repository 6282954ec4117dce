package snap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// lockWhole takes one of the store's locks, while a guarded call may be deleting
// the store. A lock on a file that was made in the deleted one's place would
// exclude nobody, so it starts again unless the whole store has the file that it locked.
func (o *objects) lockWhole(ctx context.Context, lock func(context.Context) (*flock.Flock, error)) (unlock func(), err error) {
	const tries = 100
	for range tries {
		watch := o.backup.Watch()
		if err := o.backup.Restore(); err != nil {
			return nil, err
		}
		held, err := lock(ctx)
		// MkdirAll says that a folder exists if that is put back and deleted again as it works.
		if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)) && !watch.Quiet() {
			continue
		}
		if err != nil {
			return nil, err
		}
		unlock := func() { _ = held.Unlock() } // closing the file unlocks it whatever happens
		var current bool
		err = o.backup.Steady(func() error {
			ours, err := held.Stat()
			now, _ := os.Lstat(held.Path())
			current = os.SameFile(ours, now)
			return err
		})
		if current && err == nil {
			return unlock, nil
		}
		unlock()
		if err != nil {
			return nil, err
		}
	}
	// A call may be open in a project that has no store, or whose backup cannot hold one.
	if _, err := o.lstat(o.dir); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("a call that is still running keeps deleting %s", o.dir)
}

// refreshWhole is refresh for a store that a guarded call may be deleting. A view
// that lacked some packs would lead to writes in the wrong one.
func (o *objects) refreshWhole() error {
	again := false
	return o.backup.Steady(func() error {
		if again {
			o.epoch++
			o.close()
		}
		again = true
		return o.refresh()
	})
}

// lstat does not take a file of the store for missing while a guarded call is deleting it.
func (o *objects) lstat(path string) (info fs.FileInfo, _ error) {
	err := o.backup.Steady(func() (err error) {
		info, err = os.Lstat(path)
		return err
	})
	return info, err
}

func (o *objects) writeCache(path string, data []byte) error {
	return o.backup.Retry(func() error { return writeCache(path, data) })
}

// remove deletes a file of the store that would otherwise be put back.
func (o *objects) remove(path string) error {
	return o.backup.Remove(path, func() error { return ignoreMissing(os.Remove(path)) })
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

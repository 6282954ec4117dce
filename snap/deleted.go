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
		if errors.Is(err, fs.ErrNotExist) && !watch.Quiet() {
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

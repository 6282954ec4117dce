package snap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// lockWhole takes one of the store's locks, while a guarded call may be deleting
// the store. A lock on a file that was made in the deleted one's place would
// exclude nobody, so it starts again whenever something had to be put back.
func (o *objects) lockWhole(ctx context.Context, lock func(context.Context) (func(), error)) (unlock func(), err error) {
	const tries = 100
	for range tries {
		wasOpen, err := o.backup.Restore()
		if err != nil {
			return nil, err
		}
		unlock, err := lock(ctx)
		if errors.Is(err, fs.ErrNotExist) && (wasOpen || o.backup.Exists()) {
			continue
		}
		if err != nil {
			return nil, err
		}
		repaired, err := o.backup.Repair()
		if !repaired && err == nil {
			return unlock, nil
		}
		unlock()
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("a call that is still running keeps deleting %s", o.dir)
}

package snap

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// Recover returns at once. From then on the store measures the windows of killed
// processes whenever it is quiet, before people's later work can pass for theirs.
// Without it they wait for the next Begin, Changes, Rollback or Prune.
func (s *Store) Recover() {
	s.recovers.Store(true)
	s.armQuiet()
}

// recoverNow runs within alone. It spares other processes the lock if no window is open.
func (s *Store) recoverNow(ctx context.Context) error {
	if markers, _ := os.ReadDir(s.objects.path("open")); len(markers) == 0 {
		return nil
	}
	return s.current(ctx, func() error {
		_, err := s.settle(ctx)
		return err
	})
}

// settle closes the windows that nobody holds any more, and counts those that are not measured yet.
func (s *Store) settle(ctx context.Context) (running int, err error) {
	markers, err := os.ReadDir(s.objects.path("open"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for _, m := range markers {
		id, err := parseID(m.Name())
		if err != nil {
			continue
		}
		marker := flock.New(s.objects.path("open", m.Name()), flock.SetFlag(os.O_RDONLY|unix.O_NOFOLLOW))
		switch free, err := marker.TryLock(); {
		case !s.running(id): // its holder needs no lock to drop it
			_ = marker.Unlock()
		case err != nil:
			return 0, err
		case free:
			if err := s.takeOver(ctx, id, marker); err != nil {
				_ = marker.Unlock()
				return 0, err
			}
		default:
			if r, err := s.load(id); err != nil || r.ended == 0 {
				running++
			}
		}
	}
	return running, nil
}

// takeOver closes a dead process's window. The marker stays until the changes have
// been reported, so that they are reported again if this process dies too.
func (s *Store) takeOver(ctx context.Context, id uint64, marker *flock.Flock) error {
	r, err := s.interrupt(ctx, id)
	var d *delta
	if err == nil && r.undoes == 0 {
		d, err = s.delta(r)
	}
	switch {
	case err != nil && !errors.Is(err, ErrPruned) && !errors.Is(err, errDamaged):
		return err
	case d != nil && len(d.changes) > 0:
		s.amendments = append(s.amendments, amendment{id, s.result(r, d), marker})
	default: // a window that cannot be read must not stand in the way of new ones
		s.dropMarker(marker)
	}
	return nil
}

// interrupt closes a window if it is open. Anyone may have written since its process died, so it is shared.
func (s *Store) interrupt(ctx context.Context, id uint64) (*record, error) {
	r, err := s.load(id)
	if err != nil || r.ended != 0 {
		return r, err
	}
	r.interrupted = true
	if r.undoes != 0 { // it keeps its plan, of which any part may have been carried out
		s.removeStaged(r)
		r.ended = time.Now().UnixNano()
	} else {
		r.shared = true
		if _, err := s.measure(ctx, r, true); err != nil {
			return nil, err
		}
	}
	return r, s.save(r)
}

package snap

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// Recover returns at once. From then on the store measures the windows of killed
// processes whenever it is idle, before people's later work can pass for theirs.
// Without it they wait for the next Begin, Changes, Rollback or Prune.
func (s *Store) Recover() {
	s.recoverWhenIdle.Store(true)
	s.idle.arm()
}

// recovery closes orphans, which are the windows of processes that have died.
// It is used under the store's lock.
type recovery struct {
	records    *records
	markers    markers
	scanner    *scanner
	restorer   *restorer
	amendments *amendments
}

// closeOrphans closes every orphan, and returns the other windows that are not measured yet.
func (rc *recovery) closeOrphans(ctx context.Context) (open []uint64, err error) {
	ids, detached, err := rc.markers.listAll()
	if err != nil {
		return nil, err
	}
	open, expired, err := rc.expireDetached(detached)
	if err != nil {
		return nil, err
	}
	for _, id := range append(ids, expired...) {
		marker, err := rc.markers.tryLock(id)
		switch {
		case err != nil:
			return nil, err
		case marker == nil: // it has been dropped since it was listed
		case marker.Locked():
			if err := rc.closeOrphan(ctx, id, marker); err != nil {
				_ = marker.Unlock()
				return nil, err
			}
		default:
			if r, err := rc.records.load(id); err != nil || r.ended == 0 {
				open = append(open, id)
			}
		}
	}
	slices.Sort(open)
	return open, nil
}

// expireDetached makes orphans of the detached windows that no process will end.
func (rc *recovery) expireDetached(ids []uint64) (open, expired []uint64, err error) {
	for _, id := range ids {
		r, err := rc.records.load(id)
		if err == nil && r.ended == 0 && time.Since(time.Unix(0, r.detached)) < maxDetached {
			open = append(open, id)
			continue
		}
		if _, err := rc.markers.undetach(id); err != nil {
			return nil, nil, err
		}
		expired = append(expired, id)
	}
	return open, expired, nil
}

// closeOrphan leaves the marker until the changes have been reported, so that
// they are reported again if this process dies too.
func (rc *recovery) closeOrphan(ctx context.Context, id uint64, marker *flock.Flock) error {
	if err := rc.records.objects.checkIndex(); err != nil { // a window that seems to be missing loses its marker
		return err
	}
	r, err := rc.endInterrupted(ctx, id)
	var d *delta
	if err == nil && r.undoes == 0 {
		d, err = rc.records.delta(r)
	}
	switch {
	case err != nil && !errors.Is(err, ErrPruned) && !errors.Is(err, errDamaged):
		return err
	case d != nil && len(d.changes) > 0:
		rc.amendments.add(amendment{id: id, result: rc.records.tree.result(r, d), marker: marker})
	default: // a window that cannot be read must not stand in the way of new ones
		rc.markers.drop(marker)
	}
	return nil
}

// endInterrupted ends a window if it is open. Anyone may have written since its process died, so it is shared.
func (rc *recovery) endInterrupted(ctx context.Context, id uint64) (*record, error) {
	r, err := rc.records.load(id)
	if err != nil || r.ended != 0 {
		return r, err
	}
	r.interrupted = true
	if r.undoes != 0 { // it keeps its plan, of which any part may have been carried out
		rc.restorer.removeStaged(r)
		r.ended = time.Now().UnixNano()
	} else {
		r.shared = true
		if _, err := rc.scanner.measure(ctx, r, true); err != nil {
			return nil, err
		}
	}
	return r, rc.records.save(r)
}

// measured returns a window with its changes, and measures it first if nothing has.
func (rc *recovery) measured(ctx context.Context, id string) (*record, *delta, error) {
	n, err := parseID(id)
	if err != nil {
		return nil, nil, err
	}
	r, err := rc.records.load(n)
	if err == nil && r.ended == 0 {
		r, err = rc.closeIfOrphan(ctx, n)
	}
	if err != nil {
		return nil, nil, err
	}
	var d *delta
	if r.ended == 0 && r.undoes == 0 {
		d, err = rc.scanner.measure(ctx, r, true)
	} else {
		d, err = rc.records.delta(r)
	}
	return r, d, err
}

// closeIfOrphan returns an open window as it stands once the orphans are closed.
func (rc *recovery) closeIfOrphan(ctx context.Context, id uint64) (*record, error) {
	if err := rc.markers.replaceLost(id); err != nil {
		return nil, err
	}
	if _, err := rc.closeOrphans(ctx); err != nil {
		return nil, err
	}
	return rc.records.load(id)
}

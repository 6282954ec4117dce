package snap

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// nearCap reports whether the store is near its cap, and a prune could do something about it.
func (pr *pruner) nearCap(l Limits) bool {
	size := pr.objects.size()
	if size <= l.MaxStore/10*9 || pr.objects.last == nil {
		return false
	}
	floor := pr.objects.horizon().floor
	return size > floor+floor/4 || size > l.MaxStore && floor <= l.MaxStore
}

// overdue waits for a tenth more than Keep, so that each prune has a batch to remove.
func (pr *pruner) overdue(ctx context.Context, l Limits) (bool, error) {
	ids := pr.objects.windows(1)
	count, _ := slices.BinarySearch(ids, earlier(trustedNow(ids), l.Keep+l.Keep/10))
	if count == 0 {
		return false, nil
	}
	last, err := pr.lastChange(ctx, ids)
	return slices.ContainsFunc(ids[:count], func(id uint64) bool { return id != last && !pr.markers.exists(id) }), err
}

// An id is also a time, in microseconds since 1970.
func idOfNow() uint64 { return uint64(max(0, time.Now().UnixMicro())) }

func earlier(id uint64, by time.Duration) uint64 { return id - min(id, uint64(by.Microseconds())) }

// trustedNow is the time by which the store prunes itself. A clock that has
// leapt ahead looks just like a long absence, so after a gap of more than a day
// the time stays at the last window before the gap, until another day has passed.
func trustedNow(ids []uint64) uint64 {
	const day = 24 * time.Hour
	now := idOfNow()
	i, _ := slices.BinarySearch(ids, earlier(now, day))
	next := now
	if i < len(ids) {
		next = min(now, ids[i])
	}
	if i > 0 && ids[i-1] < earlier(next, day) {
		return ids[i-1]
	}
	return now
}

// lastChange returns the window of the newest call that changed a covered file, or 0.
func (pr *pruner) lastChange(ctx context.Context, ids []uint64) (uint64, error) {
	for _, id := range slices.Backward(ids) {
		changed, err := pr.records.callChangedFiles(id)
		if errors.Is(err, errDamaged) {
			continue
		}
		err = cmp.Or(err, ctx.Err())
		if changed || err != nil {
			return id, err
		}
	}
	return 0, nil
}

func (rs *records) callChangedFiles(id uint64) (bool, error) {
	r, err := rs.load(id)
	if err != nil || !r.isCall() {
		return false, err
	}
	d, err := rs.delta(r)
	return err == nil && len(d.changes) > 0, err
}

// A retention chooses the windows that stay, and fills live with what they need.
type retention struct {
	*pruner
	ctx    context.Context
	limits Limits
	live   *liveSet
	oldest uint64 // the first id that is within Keep

	horizon  horizon
	optional []uint64 // the windows that stay if there is room, newest first
	reserved int64    // what the rollbacks take that must stay
}

// choose returns the new horizon. With headroom it frees enough that the next prune is far off.
func (k *retention) choose(ids []uint64, headroom bool) (horizon, error) {
	k.horizon = horizon{first: k.objects.horizon().first}
	if err := k.keepRequired(ids); err != nil {
		return horizon{}, err
	}
	target := k.limits.MaxStore - 4096 // for the pack's and the index's own bytes
	if headroom {
		target = k.live.size + (k.limits.MaxStore/10*9-k.live.size)/10*6
	}
	// Rollbacks that must stay never cost the recent calls all their room.
	target = max(target, k.live.size+min(k.reserved, k.limits.MaxStore/10))
	if err := k.keepUpTo(target); err != nil {
		return horizon{}, err
	}
	h := k.horizon
	h.spared = slices.DeleteFunc(h.spared, func(id uint64) bool { return id >= h.first })
	slices.Sort(h.spared)
	h.floor = k.live.size
	return h, nil
}

// keepRequired keeps the open windows and the last change at any age, and for all
// of Keep the newest window and the rollbacks that may hold a person's work.
func (k *retention) keepRequired(ids []uint64) error {
	last, err := k.lastChange(k.ctx, ids)
	if err != nil {
		return err
	}
	var rollbacks []*record
	for _, id := range slices.Backward(ids) {
		if err := k.ctx.Err(); err != nil {
			return err
		}
		required := id == last || k.markers.exists(id)
		if id < k.oldest && !required {
			k.horizon.first = max(k.horizon.first, id+1)
			continue
		}
		r, err := k.records.load(id)
		if errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return err
		}
		switch {
		case required || id == ids[len(ids)-1]:
			k.spare(r)
		case r.mayHoldPersonsWork():
			rollbacks = append(rollbacks, r)
		case id >= k.horizon.first:
			k.optional = append(k.optional, id)
		}
	}
	before := k.live.size
	for _, r := range rollbacks {
		k.spare(r)
	}
	k.reserved = k.live.size - before
	return nil
}

func (k *retention) spare(r *record) {
	k.live.window(r)
	k.horizon.spared = append(k.horizon.spared, r.id)
}

func (k *retention) keepUpTo(target int64) error {
	for _, id := range k.optional {
		r, err := k.records.load(id)
		err = cmp.Or(err, k.ctx.Err())
		if err != nil {
			return err
		}
		k.live.added = k.live.added[:0]
		k.live.window(r)
		if k.live.size > target {
			k.live.dropAdded()
			k.horizon.first = id + 1
			break
		}
	}
	return nil
}

// Reserved returns the bytes that no prune frees before Keep has passed, whatever
// MaxStore is: those of the rollbacks that may hold the only copy of a person's
// work, such as one that was forced, and the files that rollbacks moved aside.
func (s *Store) Reserved(ctx context.Context) (size int64, err error) {
	err = s.locked(ctx, func() error {
		live := s.pruner.newLiveSet()
		empty := live.size
		for _, id := range s.objects.windows(1) {
			r, err := s.records.load(id)
			if err == nil && r.mayHoldPersonsWork() {
				live.window(r)
			} else if err != nil && !errors.Is(err, errDamaged) {
				return err
			}
		}
		size = live.size - empty
		moved, _ := os.ReadDir(s.objects.path("moved")) // most stores have no such folder
		for _, m := range moved {
			if info, err := m.Info(); err == nil {
				size += info.Size()
			}
		}
		return live.err
	})
	return size, err
}

package snap

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// Pruned is what a prune did.
type Pruned struct {
	Removed, Kept int   // windows
	Before, After int64 // the size of the store
}

var errNoRoom = errors.New("one snapshot is larger than the store may be")

// Prune removes the windows that are older than Keep, and then the oldest until
// the store is within MaxStore. The newest call that changed a file always stays.
// So for all of Keep do the newest window, and the rollbacks that Reserved counts.
// It also clears out damaged records. A store that is in use prunes itself,
// so this is only needed to apply new limits at once.
func (s *Store) Prune(ctx context.Context, limits Limits) (p Pruned, err error) {
	err = s.locked(ctx, func() error {
		before, err := s.Size()
		if err != nil || s.objects.last == nil {
			return err
		}
		_, err = s.recovery.closeOrphans(ctx)
		if err != nil {
			return err
		}
		p, err = s.pruner.prune(ctx, limits.withDefaults(), true, nil)
		if err == nil {
			p.Before = before
			p.After, err = s.Size()
		}
		return err
	})
	return p, err
}

// A pruner removes old windows, and the objects that only they need. It is used under the store's lock.
type pruner struct {
	objects  *objects
	records  *records
	markers  markers
	progress *progress
}

// prune keeps what pending, a window that is about to be stored, refers to.
// A thorough prune is one that a person asked for: it trusts the clock, and leaves
// no garbage. Any other leaves packs that have little.
func (pr *pruner) prune(ctx context.Context, l Limits, thorough bool, pending *record) (Pruned, error) {
	o := pr.objects
	if err := o.flush(); err != nil {
		return Pruned{}, err
	}
	live := pr.newLiveSet()
	var noRoom error
	if pending != nil {
		live.window(pending)
		if live.size > l.MaxStore {
			live, noRoom = pr.newLiveSet(), errNoRoom
		}
	}
	ids := o.windows(1)
	now := trustedNow(ids)
	if thorough {
		now = idOfNow()
	}
	keeper := retention{pruner: pr, ctx: ctx, limits: l, live: live, oldest: earlier(now, l.Keep)}
	h, err := keeper.choose(ids, !thorough && noRoom == nil && pr.nearCap(l))
	err = cmp.Or(err, live.err)
	if err != nil {
		return Pruned{}, err
	}
	kept := len(slices.DeleteFunc(slices.Clone(ids), h.hides))
	victims, err := pr.victims(live, thorough || o.size() > l.MaxStore && live.size > l.MaxStore/10*9, thorough)
	if err != nil {
		return Pruned{}, err
	}
	if err := ctx.Err(); err != nil {
		return Pruned{}, err
	}
	if _, ok := victims[o.last.number]; ok {
		if err := o.roll(); err != nil {
			return Pruned{}, err
		}
	}
	if len(victims) > 0 || kept < len(ids) || !thorough {
		if err := o.set(windowKey(0), h.encode(), nil); err != nil {
			return Pruned{}, err
		}
	}
	if err := pr.compact(ctx, victims); err != nil {
		return Pruned{}, err
	}
	pr.removeUnused(live, l.Keep)
	return Pruned{Removed: len(ids) - kept, Kept: kept}, cmp.Or(o.writeIndex(), noRoom)
}

// A liveSet is the records that some windows need.
type liveSet struct {
	reach
	extents map[key]extent
	moved   map[key]bool
	size    int64
	added   []key
}

func (pr *pruner) newLiveSet() *liveSet {
	l := &liveSet{extents: map[key]extent{}, moved: map[key]bool{}, size: pr.objects.cached}
	l.reach = reach{objects: pr.objects, seen: map[reached]bool{}, visit: func(k key, at extent) bool {
		if _, ok := l.extents[k]; !ok {
			l.extents[k], l.added = at, append(l.added, k)
			l.size += int64(at.length) + rowSize
		}
		return true
	}}
	return l
}

func (l *liveSet) window(r *record) {
	l.reach.window(r)
	for _, c := range r.overrides {
		if c.before.opaque() {
			l.moved[c.before.key] = true
		}
	}
}

// dropAdded takes out the last window. No other may be added after it.
func (l *liveSet) dropAdded() {
	for _, k := range l.added {
		l.size -= int64(l.extents[k].length) + rowSize
		delete(l.extents, k)
	}
}

// victims returns the packs to delete, each with the keys to copy out of it first.
func (pr *pruner) victims(live *liveSet, anyGarbage, check bool) (map[uint32][]key, error) {
	o := pr.objects
	victims, garbage := map[uint32][]key{}, map[uint32]int64{}
	for number, p := range o.packs {
		victims[number], garbage[number] = nil, p.end-int64(len(packMagic))
	}
	for k, at := range live.extents {
		if check {
			if _, _, _, err := o.raw(k); errors.Is(err, errDamaged) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		victims[at.pack] = append(victims[at.pack], k)
		garbage[at.pack] -= int64(at.length)
	}
	if at, ok := o.find(windowKey(0)); ok {
		garbage[at.pack] -= int64(at.length) // it is written afresh if any pack goes
	}
	for number, keys := range victims {
		slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(live.extents[a].offset, live.extents[b].offset) })
		p, first := o.packs[number], make([]byte, len(packMagic))
		_, err := p.file.ReadAt(first, 0)
		intact := err != nil || isPackMagic(first)
		if intact && (garbage[number] <= 0 || !anyGarbage && garbage[number] < p.end/10) {
			delete(victims, number)
		}
	}
	return victims, nil
}

// compact deletes packs one at a time, the emptiest first, so that it needs little free space.
func (pr *pruner) compact(ctx context.Context, victims map[uint32][]key) error {
	o := pr.objects
	progress := pr.progress.meter("rewriting packs", int64(len(victims)))
	for _, number := range slices.SortedFunc(maps.Keys(victims), func(a, b uint32) int { return len(victims[a]) - len(victims[b]) }) {
		for _, k := range victims[number] {
			h, payload, _, err := o.raw(k)
			if err == nil {
				err = cmp.Or(ctx.Err(), o.append(h, payload))
			}
			if err != nil && !errors.Is(err, errDamaged) {
				return err
			}
		}
		if err := o.sync(); err != nil {
			return err
		}
		p := o.packs[number]
		if err := o.backup.Unpark(); err != nil { // a parked link would keep the pack's space
			return err
		}
		if err := o.attempt("remove", func() error { return o.remove(p.file.Name()) }); err != nil {
			return err
		}
		_ = p.file.Close() // read-only
		delete(o.packs, number)
		o.epoch++
		progress(1)
	}
	return o.sync()
}

// removeUnused deletes moved files that no window needs, and the caches of roots
// that are no longer used. What it cannot delete is tried by the next prune.
func (pr *pruner) removeUnused(live *liveSet, keep time.Duration) {
	o := pr.objects
	moved, _ := os.ReadDir(o.path("moved"))
	for _, m := range moved {
		if k, err := hex.DecodeString(m.Name()); err == nil && len(k) == len(key{}) && !live.moved[key(k)] {
			_ = o.remove(o.path("moved", m.Name()))
		}
	}
	files, _ := os.ReadDir(o.dir)
	for _, f := range files {
		info, err := f.Info()
		if strings.HasSuffix(f.Name(), ".tmp") || err == nil && strings.HasSuffix(f.Name(), cacheSuffix) && time.Since(info.ModTime()) > keep {
			_ = os.Remove(o.path(f.Name()))
		}
	}
}

package snap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// A reach visits every record that windows refer to, and says whether they are all there.
type reach struct {
	objects *objects
	visit   func(key, extent) (sound bool)
	seen    map[reached]bool
	err     error // the first failure that was not damage
}

// A file may hold the very bytes of a listing, so a key alone does not show that what it leads to was visited.
type reached struct {
	key  key
	kind kind
}

func (r *reach) object(k key) bool {
	at, ok := r.objects.find(k)
	return ok && r.visit(k, at)
}

func (r *reach) window(w *record) bool {
	ok := w.id == 0 || r.object(windowKey(w.id))
	for _, tree := range slices.Concat(w.before, w.after) {
		ok = r.entry(tree.entry, 0) && ok
	}
	for _, c := range w.overrides {
		ok = r.entry(c.before, 0) && ok
		ok = r.entry(c.after, 0) && ok
	}
	return ok
}

func (r *reach) entry(e entry, depth int) bool {
	switch {
	case !e.stored() && !e.listed():
		return true
	case e.stored() && e.size <= chunkSize:
		return r.object(e.key)
	}
	ok, seen := r.seen[reached{e.key, e.kind}]
	if seen {
		return ok
	}
	ok = r.object(e.key)
	var l listing
	var chunks []key
	var err error
	if e.stored() {
		chunks, err = r.objects.chunks(e)
	} else {
		l, err = r.objects.listing(e.key, depth)
	}
	if err != nil && r.err == nil && !errors.Is(err, errDamaged) {
		r.err = err
	}
	for _, k := range chunks {
		ok = r.object(k) && ok
	}
	for _, k := range l.parts {
		ok = r.entry(entry{kind: folder, key: k}, depth+1) && ok
	}
	for _, c := range l.children {
		ok = r.entry(c.entry, 0) && ok
	}
	r.seen[reached{e.key, e.kind}] = ok && err == nil
	return ok && err == nil
}

// Health is what Verify found. The store is sound if Damage and Broken are empty.
type Health struct {
	Windows int
	Records int
	Damage  []string // each names a stretch of a pack
	Broken  []string // windows that need a missing or corrupt object, so that their rollback may be refused
}

// Verify checks every record against its hash, and that every window has its
// objects. It changes nothing, and calls need not wait while it reads the packs.
func (s *Store) Verify(ctx context.Context) (h Health, err error) {
	ends := map[uint32]int64{}
	var total int64
	err = s.locked(ctx, func() error {
		for number, p := range s.objects.packs {
			ends[number] = p.end
			total += p.end
		}
		return nil
	})
	var damage []extent
	progress := s.progress.meter("reading packs", total)
	for _, number := range slices.Sorted(maps.Keys(ends)) {
		if err == nil {
			err = s.objects.verifyPack(ctx, number, ends[number], func(at extent, sound bool) {
				progress(int64(at.length))
				if sound {
					h.Records++
					return
				}
				damage = append(damage, at)
				h.Damage = append(h.Damage, fmt.Sprintf("%s: %d bytes at offset %d", packName(at.pack), at.length, at.offset))
			})
		}
	}
	if err != nil {
		return h, s.objects.explain(err)
	}
	err = s.locked(ctx, func() error { return s.records.verify(&h, damage) })
	return h, err
}

func (o *objects) verifyPack(ctx context.Context, number uint32, end int64, found func(at extent, sound bool)) error {
	var f *os.File
	defer func() { _ = f.Close() }() // only read
	err := o.backup.Steady(func() (err error) {
		_ = f.Close() // that of an earlier run
		f, err = os.Open(o.path(packName(number)))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // pruned meanwhile
	} else if err != nil {
		return err
	}
	reached, err := scanPack(f, number, 0, end, func(h header, payload []byte, at extent) {
		_, ok := o.expand(h, payload)
		found(at, ok)
	}, func(at extent) { found(at, false) })
	if err == nil && reached < end {
		found(extent{number, uint32(reached), uint32(end - reached)}, false)
	}
	return errors.Join(err, ctx.Err())
}

func (rs *records) verify(h *Health, damage []extent) error {
	r := reach{objects: rs.objects, seen: map[reached]bool{}, visit: func(_ key, at extent) bool {
		return !slices.ContainsFunc(damage, func(d extent) bool {
			return d.pack == at.pack && d.offset < at.offset+at.length && at.offset < d.offset+d.length
		})
	}}
	for _, id := range rs.objects.windows(1) {
		w, err := rs.load(id)
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
		h.Windows++
		if err != nil || !r.window(w) {
			h.Broken = append(h.Broken, formatID(id))
		}
	}
	return r.err
}

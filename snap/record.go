package snap

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ErrPruned is returned for a window that the store does not have.
var ErrPruned = errors.New("the snapshot is no longer in the store")

func windowKey(id uint64) (k key) {
	binary.BigEndian.PutUint64(k[24:], id)
	return k
}

func windowOf(k key) (uint64, bool) {
	return binary.BigEndian.Uint64(k[24:]), [24]byte(k[:]) == [24]byte{}
}

func formatID(id uint64) string { return strconv.FormatUint(id, 36) }

// nextID goes by the clock, so that an id in the ledger is not used again after the store is deleted.
func (o *objects) nextID() uint64 { return max(uint64(time.Now().UnixMicro()), o.newest+1) }

// A gap is a path that a capture could not store.
type gap struct {
	path string
	kind kind
}

// A record is a window as it is stored: these fields but id, in order. Paths are
// absolute here, and stored from the project where they can be.
type record struct {
	id          uint64
	ended       int64 // when it was measured, in nanoseconds since 1970; 0 while it is open
	shared      bool
	interrupted bool
	undoes      uint64 // for a rollback, its target
	budget      int64  // the most bytes that measuring may store
	exclude     []string
	named       pathSet
	files       pathSet
	gaps        []gap
	before      []root
	after       []root
	overrides   []change // win over the difference of before and after; a rollback has only these
	annex
}

// records reads and writes the windows in the packs. It is used under the store's lock.
type records struct {
	tree    *workTree
	objects *objects
	markers markers

	// loaded, while it is not nil, spares reading a window once for each root of a capture.
	loaded map[uint64]*record
}

func (rs *records) encode(r *record) []byte {
	e := make(encoder, 0, 256+128*len(r.overrides))
	path := func(path string) { e.string(rs.tree.relative(path)) }
	e.signed(r.ended)
	e.flag(r.shared)
	e.flag(r.interrupted)
	e.number(r.undoes)
	e.signed(r.budget)
	encodeList(&e, rs.tree.appendAnnex(r.exclude, r.annex), e.string)
	encodeList(&e, r.named, path)
	encodeList(&e, r.files, path)
	encodeList(&e, r.gaps, func(g gap) {
		path(g.path)
		e.number(uint64(g.kind))
	})
	for _, roots := range [...][]root{r.before, r.after} {
		encodeList(&e, roots, func(r root) {
			path(r.path)
			e.flag(r.unfiltered)
			e.flag(r.persistent)
			e.entry(r.entry)
		})
	}
	encodeList(&e, r.overrides, func(c change) {
		path(c.path)
		e.entry(c.before)
		e.entry(c.after)
	})
	return e
}

func (rs *records) parse(id uint64, data []byte) (*record, error) {
	d := &decoder{rest: data}
	path := func() string { return rs.tree.decodePath(d) }
	oneRoot := func() root { return root{path(), d.flag(), d.flag(), d.entry()} }
	r := &record{
		id, d.signed(), d.flag(), d.flag(), d.number(), d.signed(),
		decodeList(d, d.string), newPathSet(decodeList(d, path)), newPathSet(decodeList(d, path)),
		decodeList(d, func() gap { return gap{path(), kind(d.number())} }),
		sortRoots(decodeList(d, oneRoot)), sortRoots(decodeList(d, oneRoot)),
		decodeList(d, func() change { return change{path(), d.entry(), d.entry()} }),
		annex{},
	}
	var err error
	r.exclude, r.annex, err = rs.tree.cutAnnex(r.exclude)
	return r, cmp.Or(d.finish(), err)
}

func (r *record) hasAttributes() bool {
	return slices.ContainsFunc(slices.Concat(r.before, r.after), func(r root) bool { return r.attributes.present() }) ||
		slices.ContainsFunc(r.overrides, func(c change) bool { return c.before.attributes.present() || c.after.attributes.present() })
}

func (rs *records) save(r *record) error {
	if r.hasAttributes() {
		if err := rs.objects.startFormat2(); err != nil {
			return err
		}
	}
	data := rs.encode(r)
	var scratch *[]byte
	if len(data) > 1024 {
		scratch = new([]byte)
	}
	if err := rs.objects.set(windowKey(r.id), data, scratch); err != nil {
		return err
	}
	return rs.objects.flush()
}

func (rs *records) load(id uint64) (*record, error) {
	if !rs.objects.has(windowKey(id)) || rs.objects.horizon().hides(id) {
		return nil, hint.With(ErrPruned, "older snapshots are pruned; to keep more, raise keep or max_store under [snapshot] in the policy")
	}
	if r := rs.loaded[id]; r != nil {
		return r, nil
	}
	data, err := rs.objects.get(windowKey(id))
	if err != nil {
		return nil, err
	}
	r, err := rs.parse(id, data)
	if err == nil && rs.loaded != nil {
		rs.loaded[id] = r
	}
	return r, err
}

func parseID(id string) (uint64, error) {
	n, err := strconv.ParseUint(id, 36, 63)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not the id of a snapshot", id)
	}
	return n, nil
}

// windows returns the ids from a given one on, oldest first.
func (o *objects) windows(from uint64) (ids []uint64) {
	h := o.horizon()
	add := func(k key) bool {
		id, ok := windowOf(k)
		if ok && id >= max(from, 1) && !h.hides(id) && o.has(k) {
			ids = append(ids, id)
		}
		return ok
	}
	for i := o.index.search(windowKey(from)); i < o.index.len(); i++ {
		k, _ := o.index.row(i)
		isWindow := add(k)
		if !isWindow {
			break
		}
	}
	first, _ := slices.BinarySearch(o.tailWindows, from)
	for _, id := range o.tailWindows[first:] {
		add(windowKey(id))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// windowBefore returns the newest window that began before id, which may have been pruned, or 0.
func (o *objects) windowBefore(id uint64) (before uint64) {
	if i := o.index.search(windowKey(id)); i > 0 {
		k, _ := o.index.row(i - 1)
		if found, ok := windowOf(k); ok && found < id {
			before = found
		}
	}
	if i, _ := slices.BinarySearch(o.tailWindows, id); i > 0 {
		before = max(before, o.tailWindows[i-1])
	}
	return before
}

// rewrittenAfter returns the windows that were stored again since one was last stored, as far back as the tail goes.
func (o *objects) rewrittenAfter(id uint64) (ids []uint64) {
	since := o.tail[windowKey(id)]
	for _, other := range slices.Backward(o.rewritten) {
		at := o.tail[windowKey(other)]
		if at.pack < since.pack || at.pack == since.pack && at.offset < since.offset {
			break
		}
		ids = append(ids, other)
	}
	return ids
}

// later returns the windows that began after id. One that is damaged is left out.
func (rs *records) later(id uint64) ([]*record, error) { return rs.loadAll(rs.objects.windows(id + 1)) }

// loadAll leaves out the windows that are damaged or pruned.
func (rs *records) loadAll(ids []uint64) (records []*record, err error) {
	for _, id := range ids {
		r, err := rs.load(id)
		if err == nil {
			records = append(records, r)
		} else if !errors.Is(err, errDamaged) && !errors.Is(err, ErrPruned) {
			return nil, err
		}
	}
	return records, nil
}

// A horizon says which windows are pruned. It is synced before any object goes,
// so a prune that is killed leaves garbage, and never half a window. It is stored
// as these fields in order.
type horizon struct {
	first  uint64   // older windows are gone,
	spared []uint64 // but for these, in order
	floor  int64    // the size that the prune could not get below
}

func (h horizon) hides(id uint64) bool {
	_, spared := slices.BinarySearch(h.spared, id)
	return id < h.first && !spared
}

func (h horizon) encode() []byte {
	var e encoder
	e.number(h.first)
	encodeList(&e, h.spared, e.number)
	e.signed(h.floor)
	return e
}

// horizon hides nothing if it is missing or damaged; a window that needs a lost object says so itself.
func (o *objects) horizon() horizon {
	if !o.has(windowKey(0)) {
		return horizon{}
	}
	data, _ := o.get(windowKey(0))
	d := &decoder{rest: data}
	return horizon{d.number(), decodeList(d, d.number), d.signed()}
}

// open gives a window its id, and makes it and all its objects durable.
func (rs *records) open(r *record) (*flock.Flock, error) {
	r.id = rs.objects.nextID()
	marker, err := rs.markers.create(r.id, r.detached != 0)
	if err == nil {
		err = rs.save(r)
	}
	if err == nil {
		err = rs.objects.sync()
	}
	if err != nil {
		rs.markers.drop(marker) // nothing ran, so there is nothing to measure
		return nil, err
	}
	return marker, nil
}

// delta returns what a stored window changed.
func (rs *records) delta(r *record) (*delta, error) {
	d, err := rs.objects.diff(r.before, r.after)
	if err != nil {
		return nil, err
	}
	for _, c := range r.overrides {
		d.set(c)
	}
	return d, nil
}

// superseded ends a window's part in each path at the point where a later window
// changed that path on purpose.
func (rs *records) superseded(r *record) (overrides []change, err error) {
	later, err := rs.later(r.id)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, next := range later {
		d, err := rs.delta(next)
		if errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, c := range byPath(d.changes) {
			if seen[c.path] || next.stray(c) || next.outside && r.names(c) {
				continue
			}
			seen[c.path] = true
			before, err := rs.objects.lookup(r.before, c.path)
			if err != nil {
				return nil, err
			}
			// A call whose end never came may have run beside the later one. If that one is in doubt, both keep the change.
			eitherCall := r.detached != 0 && next.isCall() && next.doubts(c) && before.shallow().same(c.before)
			if before.covered() && !eitherCall {
				overrides = append(overrides, change{c.path, before.shallow(), c.before})
			}
		}
	}
	return overrides, nil
}

package snap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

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
	named       []string
	files       []string
	gaps        []gap
	before      []root
	after       []root
	overrides   []change // win over the difference of before and after; a rollback has only these
}

func (s *Store) encodeRecord(r *record) []byte {
	var e encoder
	path := func(path string) { e.string(s.relative(path)) }
	e.signed(r.ended)
	e.flag(r.shared)
	e.flag(r.interrupted)
	e.number(r.undoes)
	e.signed(r.budget)
	encodeList(&e, r.exclude, e.string)
	encodeList(&e, r.named, path)
	encodeList(&e, r.files, path)
	encodeList(&e, r.gaps, func(g gap) {
		path(g.path)
		e.number(uint64(g.kind))
	})
	for _, roots := range [...][]root{r.before, r.after} {
		encodeList(&e, roots, func(r root) {
			path(r.path)
			e.flag(r.whole)
			e.flag(r.lasting)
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

func (s *Store) parseRecord(id uint64, data []byte) (*record, error) {
	d := &decoder{rest: data}
	path := func() string {
		p := d.string()
		d.require(p == filepath.Clean(p) && (filepath.IsAbs(p) || filepath.IsLocal(p)))
		return s.absolute(p)
	}
	oneRoot := func() root { return root{path(), d.flag(), d.flag(), d.entry()} }
	r := &record{
		id, d.signed(), d.flag(), d.flag(), d.number(), d.signed(),
		decodeList(d, d.string), decodeList(d, path), decodeList(d, path),
		decodeList(d, func() gap { return gap{path(), kind(d.number())} }),
		decodeList(d, oneRoot), decodeList(d, oneRoot),
		decodeList(d, func() change { return change{path(), d.entry(), d.entry()} }),
	}
	return r, d.finish()
}

func (s *Store) save(r *record) error {
	data := s.encodeRecord(r)
	var scratch *[]byte
	if len(data) > 1024 {
		scratch = new([]byte)
	}
	if err := s.objects.set(windowKey(r.id), data, scratch); err != nil {
		return err
	}
	return s.objects.flush()
}

func (s *Store) load(id uint64) (*record, error) {
	if !s.objects.has(windowKey(id)) || s.objects.horizon().hides(id) {
		return nil, hint.With(ErrPruned, "older snapshots are pruned; to keep more, raise keep or max_store under [snapshot] in the policy")
	}
	data, err := s.objects.get(windowKey(id))
	if err != nil {
		return nil, err
	}
	return s.parseRecord(id, data)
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
		if k, _ := o.index.row(i); !add(k) {
			break
		}
	}
	for k := range o.tail {
		add(k)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// later returns the windows that began after id. One that is damaged is left out.
func (s *Store) later(id uint64) (records []*record, err error) {
	for _, id := range s.objects.windows(id + 1) {
		r, err := s.load(id)
		if err == nil {
			records = append(records, r)
		} else if !errors.Is(err, errDamaged) {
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

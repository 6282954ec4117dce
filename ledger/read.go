package ledger

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ErrNoCall means that no call or rollback has the id asked for.
var ErrNoCall = errors.New("there is no call")

// reading yields what read finds in the current chain, and then its error, if it has one.
func (s Source) reading(read func(r *reader, yield func(*Call) bool) error) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		r, err := s.current()
		if err == nil {
			defer r.close()
			err = read(r, func(c *Call) bool { return yield(c, nil) })
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Calls is [Source.Calls] with no key folder.
func Calls(gritDir string, from ID) iter.Seq2[*Call, error] { return Source{Dir: gritDir}.Calls(from) }

// Find is [Source.Find] with no key folder.
func Find(gritDir, id string) (*Call, error) { return Source{Dir: gritDir}.Find(id) }

// Calls yields each call and rollback whose id is at least from, oldest first.
// A project with no chain has none.
func (s Source) Calls(from ID) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		for c, err := range s.Entries(from) {
			if (err != nil || c.Kind == KindCall || c.Kind == KindRollback) && !yield(c, err) {
				return
			}
		}
	}
}

// Entries is like Calls, but also yields prompts and outside changes.
func (s Source) Entries(from ID) iter.Seq2[*Call, error] {
	return s.reading(func(r *reader, yield func(*Call) bool) error { return r.merge(from, maxSeq, yield) })
}

// merge passes on the calls with ids from..to.
func (r *reader) merge(from, to ID, yield func(*Call) bool) error {
	return r.gather(from, to, anyID, func(c *Call) bool {
		c.inferOutcome(r.lock.alive)
		return yield(c)
	})
}

func anyID(ID) bool { return true }

// gather is merge for the wanted ids, but gives no outcome to a call that has no result.
// A call is complete once the records near it are read, since any others are on the late list.
func (r *reader) gather(from, to ID, wanted func(ID) bool, yield func(*Call) bool) error {
	late := map[ID][]int64{}
	for e, err := range r.list(lateList) {
		if err != nil {
			return err
		}
		if e.seq <= from {
			break
		}
		if from <= e.ref && e.ref <= to && wanted(e.ref) {
			late[e.ref] = append(late[e.ref], e.start)
		}
	}
	var queue []*Call
	flush := func(before ID) (more bool, _ error) {
		for ; len(queue) > 0 && queue[0].ID+near < before; queue = queue[1:] {
			c := queue[0]
			for _, offset := range slices.Backward(late[c.ID]) {
				e, err := r.first(offset)
				if err == nil {
					err = c.add(e)
				}
				if err != nil {
					return false, err
				}
			}
			c.mergeChanges()
			if !yield(c) {
				return false, nil
			}
		}
		return true, nil
	}
	start, err := r.seek(from)
	if err != nil {
		return err
	}
	for e, err := range r.records(start.start) {
		if err != nil {
			return err
		}
		if e.seq > to+near {
			break
		}
		if more, err := flush(e.seq); !more {
			return err
		}
		if e.opensEntry() && from <= e.seq && e.seq <= to && wanted(e.seq) {
			var c *Call
			c, err = newCall(e.text)
			queue = append(queue, c)
		} else if i, ok := slices.BinarySearchFunc(queue, e.ref, func(c *Call, id ID) int { return int(c.ID - id) }); ok {
			err = queue[i].add(e)
		}
		if err != nil {
			return err
		}
	}
	_, err = flush(maxSeq + near)
	return err
}

func (r *reader) find(id ID) (found *Call, err error) {
	err = r.merge(id, id, func(c *Call) bool { found = c; return false })
	return found, err
}

func (r *reader) findLast() (*Call, error) {
	for e, err := range r.list(undoList) {
		if err != nil {
			return nil, err
		}
		if e.kind == KindRollback {
			continue
		}
		if c, err := r.find(e.seq); err != nil || c != nil && c.leftChanges() {
			return c, err
		}
	}
	return nil, hint.With(fmt.Errorf("%w that changed a file", ErrNoCall), "`grit log` lists the calls")
}

// Find returns the call, rollback, outside change or prompt with a decimal id,
// which may be in a chain that was set aside. The id "last" is the newest call
// with a window that left a file changed, or was interrupted; it is never any of
// the others. The cost barely grows with the chain.
func (s Source) Find(id string) (*Call, error) {
	r, err := s.current()
	if err != nil {
		return nil, err
	}
	defer r.close()
	if id == "last" {
		return r.findLast()
	}
	if n, err := strconv.ParseUint(id, 10, 64); err == nil && n < maxSeq {
		c, err := r.find(ID(n))
		if c == nil && err == nil {
			c, err = s.findSetAside(ID(n))
		}
		if c != nil || err != nil {
			return c, err
		}
	}
	return nil, hint.With(fmt.Errorf("%w with the id %q", ErrNoCall, id), "`grit log` lists the calls; `last` is the newest that changed a file")
}

func (s Source) findSetAside(id ID) (*Call, error) {
	for _, dir := range s.setAside() {
		r, err := s.in(dir)
		if err != nil {
			return nil, err
		}
		c, err := r.find(id)
		r.close()
		if c != nil || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// ownerOf returns the call or rollback that has a window, or 0.
func (s Source) ownerOf(window string) (ID, error) {
	r, err := s.current()
	if err != nil {
		return 0, err
	}
	defer r.close()
	for e, err := range r.list(undoList) {
		if err != nil {
			return 0, err
		}
		if stored, err := decode(e.text); err != nil || stored.Window == window {
			return e.seq, err
		}
	}
	return 0, nil
}

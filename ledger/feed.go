package ledger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// A feed is one pass of [Since] over one chain, as far as that went when the pass began.
type feed struct {
	*reader
	source   Source
	cursor   Cursor
	head     head // the newest
	tip      tip
	replaced bool // the chain was set aside, so none of its calls will get a result
}

// newFeed starts at the chain's beginning if the cursor is another chain's.
func (f folders) newFeed(r *reader, heads []head, from Cursor) (*feed, error) {
	if from.Chain != heads[0].chain {
		from = Cursor{Chain: heads[0].chain}
	}
	pass := &feed{reader: r, source: f.source(), cursor: from}
	return pass, pass.check(r.binding(heads))
}

// check verifies all that the pass will read, and finds its end.
func (f *feed) check(heads []head) error {
	if err := f.holdsCursor(); err != nil {
		return err
	}
	if _, err := f.holds(heads); err != nil {
		return err
	}
	f.head = slices.MaxFunc(heads, func(a, b head) int { return cmp.Compare(a.seq, b.seq) })

	start, err := f.seek(f.cursor.Done)
	if err != nil {
		return err
	}
	if start.seq != 0 {
		f.tip.advance(&start.header, start.text)
	}
	for l, err := range f.lines(start.end) {
		if err != nil {
			return err
		}
		_, err = f.tip.step(l.text)
		if err == errNewer {
			return err
		}
		if err != nil {
			return damaged(err)
		}
	}
	// A head vouches that its records are on disk. An interim one does not.
	// Each segment before the last was synced when it was full.
	if f.tip.seq > heads[0].seq && f.tip.seq > f.cursor.Seq {
		return f.segments[len(f.segments)-1].file.Sync()
	}
	return nil
}

func (f *feed) holdsCursor() error {
	if f.cursor.Seq == 0 {
		return nil
	}
	e, err := f.seek(f.cursor.Seq)
	if err != nil {
		return err
	}
	var what string
	switch {
	case e.seq != f.cursor.Seq:
		what = "cut: it no longer has"
	case digest(sha256.Sum256(e.text)).String() != f.cursor.Hash:
		what = "rewritten: it has another"
	default:
		return nil
	}
	return hint.With(fmt.Errorf("the audit chain was %s record %d, where the last run stopped", what, f.cursor.Seq),
		"`grit audit verify --head FILE` checks it against a head that was kept elsewhere; put back a good copy, or run `grit audit restart`")
}

// run yields the items. The cursor stays put until all that concerns earlier
// entries has been yielded, so a reader that stops before then gets that again.
func (f *feed) run(yield func(Item) error) error {
	running, err := f.yieldEarlier(yield)
	if err != nil {
		return err
	}
	f.cursor.Seq, f.cursor.Hash, f.cursor.Running = f.tip.seq, f.tip.hash.String(), running
	if err := f.yieldHead(yield); err != nil {
		return err
	}
	if err := f.yieldNew(yield); err != nil {
		return err
	}
	f.cursor.Done = f.tip.seq
	return yield(Item{Cursor: f.cursor})
}

// yieldEarlier yields the cursor's running calls that have ended, and the entries
// that have been added to since they were yielded. It returns the calls that still run.
func (f *feed) yieldEarlier(yield func(Item) error) (running []ID, _ error) {
	due, err := f.addedTo()
	if err != nil {
		return nil, err
	}
	// While a call has only its first record, that alone tells whether it still runs.
	for _, id := range f.cursor.Running {
		if due[id] != 0 {
			continue
		}
		switch ended, err := f.endedWithoutResult(id); {
		case err != nil:
			return nil, err
		case ended:
			due[id] = id
		default:
			running = append(running, id)
		}
	}
	if len(due) == 0 {
		return running, nil
	}

	ids := slices.Sorted(maps.Keys(due))
	var failed error
	err = f.gather(ids[0], ids[len(ids)-1], func(id ID) bool { return due[id] != 0 }, func(c *Call) bool {
		_, wasRunning := slices.BinarySearch(f.cursor.Running, c.ID)
		ended, err := f.hasEnded(c)
		switch {
		case err != nil:
			failed = err
		case !wasRunning:
			failed = f.yieldUpdate(c, due[c.ID], yield)
		case ended:
			failed = yield(Item{Cursor: f.cursor, Time: c.Time, Entry: c})
		default:
			running = append(running, c.ID)
		}
		return failed == nil
	})
	slices.Sort(running)
	return running, cmp.Or(failed, err)
}

// addedTo returns the entries up to the cursor that newer records add to, each with the first of those.
func (f *feed) addedTo() (map[ID]ID, error) {
	added := map[ID]ID{}
	if f.cursor.Done == 0 {
		return added, nil
	}
	start, err := f.seek(f.cursor.Seq)
	if err != nil {
		return nil, err
	}
	for e, err := range f.records(start.end) {
		if err != nil {
			return nil, err
		}
		if (e.kind == KindResult || e.kind == KindChanges) && e.ref != 0 && e.ref <= f.cursor.Done {
			added[e.ref] = cmp.Or(added[e.ref], e.seq)
		}
	}
	return added, nil
}

// record returns one record, with nothing merged into it.
func (f *feed) record(seq ID) (*Call, error) {
	e, err := f.seek(seq)
	if err != nil {
		return nil, err
	}
	if e.seq != seq {
		return nil, damaged(fmt.Errorf("record %d is missing or was changed", seq))
	}
	return newCall(e.text)
}

func (f *feed) endedWithoutResult(id ID) (bool, error) {
	c, err := f.record(id)
	if err != nil {
		return false, err
	}
	return f.hasEnded(c)
}

func (f *feed) yieldUpdate(c *Call, seq ID, yield func(Item) error) error {
	update, err := f.record(seq)
	if err != nil {
		return err
	}
	return yield(Item{Cursor: f.cursor, Time: update.Time, Entry: c, Update: seq})
}

func (f *feed) yieldHead(yield func(Item) error) error {
	if f.head.seq <= f.cursor.Head {
		return nil
	}
	covered, err := f.record(f.head.seq)
	if err != nil {
		return err
	}
	f.cursor.Head = f.head.seq
	return yield(Item{Cursor: f.cursor, Time: covered.Time, Head: []byte(f.head.note)})
}

func (f *feed) yieldNew(yield func(Item) error) error {
	var failed error
	err := f.gather(f.cursor.Done+1, f.tip.seq, anyID, func(c *Call) bool {
		var ended bool
		ended, failed = f.hasEnded(c)
		f.cursor.Done = c.ID
		if ended {
			failed = yield(Item{Cursor: f.cursor, Time: c.Time, Entry: c})
		} else {
			f.cursor.Running = append(f.cursor.Running, c.ID)
		}
		return failed == nil
	})
	return cmp.Or(failed, err)
}

// hasEnded gives its outcome to a call from gather, and reports whether that is its last.
func (f *feed) hasEnded(c *Call) (bool, error) {
	hasResult := c.Outcome != ""
	c.inferOutcome(f.lock.alive)
	switch {
	case hasResult:
		return true, nil
	case f.replaced:
		if c.Outcome == Running {
			c.Outcome = Interrupted
		}
		return true, nil
	case c.Outcome == Held:
		// A held call with a snapshot is one that its client is asking about, and may yet run.
		return c.Window == "" || !c.client.Running(), nil
	case c.Outcome == Interrupted:
		// Its writer is gone now, but may have written the result after this pass began.
		answered, err := f.answeredSince(c.ID)
		return err == nil && !answered, err
	}
	return c.Outcome != Running, nil
}

// answeredSince reports whether a call has a result among the records that this pass does not see.
func (f *feed) answeredSince(id ID) (bool, error) {
	now, err := f.source.in(f.dir)
	if err != nil {
		return false, err
	}
	defer now.close()
	if now.size() == f.size() && len(f.tip.torn) == 0 {
		return false, nil
	}
	end, err := now.seek(f.tip.seq)
	if err != nil {
		return false, err
	}
	for e, err := range now.records(end.end) {
		if err != nil || e.kind == KindResult && e.ref == id {
			return err == nil, err
		}
	}
	return false, nil
}

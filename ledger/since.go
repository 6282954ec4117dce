package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"time"
)

// A Cursor says how far a reader of [Since] has come. The zero value is the
// start of the project's chain. It can be stored as JSON.
type Cursor struct {
	Chain   string `json:"chain"`
	Seq     ID     `json:"seq"`     // the last record that was read
	Hash    string `json:"hash"`    // of that record's line
	Done    ID     `json:"done"`    // each entry up to this id has been yielded, or is in Running
	Running []ID   `json:"running"` // in order
	Head    ID     `json:"head"`    // the record under the last head that was yielded
}

// An Item is one thing that [Since] yields. At most one of Entry, Head and Skipped is set.
type Item struct {
	Cursor Cursor    // where to go on, once this item and those before it are dealt with
	Time   time.Time // of the record that the item is about

	Entry *Call
	// Update is set if Entry was yielded before. It is the record that has since added to it.
	Update ID

	Head    []byte // signed, in the form that [Trust] takes
	Skipped error  // why the rest of a chain that was replaced cannot be given
}

// Since yields what a project's chain has gained since a cursor: each entry once
// it has ended, and the newest head. After a restart it first yields the rest of
// the chain that was set aside.
//
// It yields nothing of a chain unless that still holds the cursor's record, and
// verifies from there on. What it yields is on disk, so no power cut can take it
// back. It writes nothing and blocks no writer.
func Since(gritDir, keyDir string, from Cursor) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		err := folders{gritDir, keyDir}.since(from, func(item Item) error {
			if !yield(item, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && err != errStopped {
			yield(Item{}, err)
		}
	}
}

var errStopped = errors.New("the caller wants no more")

func (f folders) since(from Cursor, yield func(Item) error) error {
	r, heads, interim, err := f.signedChain()
	if errors.Is(err, ErrNoChain) {
		return f.noChain(err)
	}
	if err != nil {
		return err
	}
	defer r.close()
	if from.Chain != "" && from.Chain != heads[0].chain {
		if err := f.finishReplaced(from, yield); err != nil {
			return err
		}
	}
	current, err := f.newFeed(r, append(heads, interim...), from)
	if err != nil {
		return err
	}
	return current.run(yield)
}

// finishReplaced yields the rest of the cursor's chain, and any that came between that and the project's.
func (f folders) finishReplaced(from Cursor, yield func(Item) error) error {
	var heads []head
	for _, dir := range f.source().setAside() {
		var h head
		err := f.source().steady(func() (err error) {
			h, err = readHead(filepath.Join(dir, "head"))
			return err
		})
		if err == nil && (h.chain == from.Chain || h.seq > from.Seq) {
			heads = append(heads, h)
		}
	}
	slices.SortFunc(heads, func(a, b head) int { return cmp.Compare(a.seq, b.seq) })

	skip := func(why error) error { return yield(Item{Cursor: from, Skipped: why}) }
	if !slices.ContainsFunc(heads, func(h head) bool { return h.chain == from.Chain }) {
		if err := skip(fmt.Errorf("chain %s is gone, with whatever it had after record %d", from.Chain, from.Done)); err != nil {
			return err
		}
	}
	for _, h := range heads {
		dir := filepath.Dir(h.path)
		var old *feed
		r, err := f.source().in(dir)
		if err == nil {
			old, err = f.newFeed(r, withOwnInterim(dir, h), from)
		}
		if err != nil {
			err = skip(fmt.Errorf("chain %s was set aside in %s, and does not verify: %w", h.chain, filepath.Base(dir), err))
		} else {
			old.replaced = true
			err = old.run(yield)
			from = old.cursor
		}
		r.close()
		if err != nil {
			return err
		}
	}
	return nil
}

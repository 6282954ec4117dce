package history

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// A Filter chooses entries. The zero value passes all but outside changes.
type Filter struct {
	Last    int // keep only so many of the newest, prompts not counted; 0 for all
	Range   Range
	Server  string
	Tool    string // a name glob, for TOOL or SERVER/TOOL
	Outcome ledger.Outcome
	Paths   Paths
	Outside bool
}

// Narrow reports whether the filter picks calls by what they are, and not only by when.
func (f Filter) Narrow() bool {
	return f.Server != "" || f.Tool != "" || f.Outcome != "" || !f.Paths.All()
}

func (f Filter) passes(c *ledger.Call) bool {
	switch {
	case c.Kind == ledger.KindPrompt:
		return !f.Narrow()
	case c.Outcome == ledger.Outside && !f.Outside && f.Outcome != ledger.Outside:
		return false
	case f.Server != "" && c.Server != f.Server, f.Outcome != "" && c.Outcome != f.Outcome:
		return false
	case f.Tool != "" && (c.Tool == "" || !policy.MatchName(f.Tool, c.Tool) && !policy.MatchName(f.Tool, c.Server+"/"+c.Tool)):
		return false
	}
	return f.Paths.All() || f.Paths.changedBy(c)
}

// A Log reads the entries that pass a filter.
type Log struct {
	chain  ledger.Source
	filter Filter
	span   span
	undone *reversals
}

// OpenLog finds where the entries begin. With Last, its cost does not grow with the ledger.
func OpenLog(chain ledger.Source, f Filter) (*Log, error) {
	s, err := f.Range.resolve(chain)
	if err != nil {
		return nil, err
	}
	l := &Log{chain: chain, filter: f, span: s}
	if f.Last > 0 {
		return l, l.keepLast()
	}
	l.undone, err = readReversals(chain, s.from)
	return l, err
}

func (l *Log) keepLast() error {
	l.undone = newReversals()
	count := 0
	for c, err := range l.chain.Newest() {
		if err != nil || c.ID < l.span.from {
			return err
		}
		if c.Kind == ledger.KindRollback {
			l.undone.add(c)
		}
		if c.Kind != ledger.KindPrompt && l.passes(c) {
			count++
		}
		if count == l.filter.Last {
			l.span.from = c.ID
			break
		}
	}
	return nil
}

func (l *Log) passes(c *ledger.Call) bool { return l.span.holds(c) && l.filter.passes(c) }

// Entries yields the entries, oldest first.
func (l *Log) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for c, err := range l.chain.Entries(l.span.from) {
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if c.ID > l.span.to && !l.span.endsPrompt || l.passes(c) && !yield(l.undone.entry(c), nil) {
				return
			}
		}
	}
}

// Prompt returns a prompt by its id, whether or not it passes the filter.
func (l *Log) Prompt(id ledger.ID) Entry { return l.undone.entry(findPrompt(l.chain, id)) }

// findPrompt gives a prompt with no text if the record cannot be read: its calls still belong together.
func findPrompt(chain ledger.Source, id ledger.ID) *ledger.Call {
	c, err := findEntry(chain, id)
	if err != nil || c.Kind != ledger.KindPrompt {
		return &ledger.Call{ID: id, Record: ledger.Record{Kind: ledger.KindPrompt}}
	}
	return c
}

// Follow passes the entries to show, and then each new one, until ctx ends or
// show fails. A call is passed once, when it has ended. Whenever there is no
// more for now, it calls pause.
func (l *Log) Follow(ctx context.Context, show func(Entry) error, pause func() error) error {
	const interval = 250 * time.Millisecond
	var running []ledger.ID
	consider := func(c *ledger.Call) error {
		switch {
		case c.Outcome == ledger.Running:
			running = append(running, c.ID)
		case l.passes(c):
			return show(l.undone.entry(c))
		}
		return nil
	}
	for next := l.span.from; ; {
		waiting := slices.Clone(running)
		running = nil
		for _, id := range waiting {
			c, err := findEntry(l.chain, id)
			if err == nil {
				err = consider(c)
			}
			if err != nil {
				return err
			}
		}
		for c, err := range l.chain.Entries(next) {
			if err == nil {
				next, err = c.ID+1, consider(c)
			}
			if err != nil {
				return err
			}
		}
		if err := pause(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

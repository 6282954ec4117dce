package history

import (
	"slices"
	"strings"

	"github.com/grit-mcp/grit/ledger"
)

// A reversal is the part of a rollback that no later one has taken back.
type reversal struct {
	id     ledger.ID
	target ledger.ID
	whole  bool // the entries that it names count as undone, even if it left some of their paths
	paths  map[string]bool
}

// passesOver reports whether an exact rollback goes back to before an entry. That does
// not reverse a rollback in between whose own target it goes back past as well.
func (v *reversal) passesOver(c *ledger.Call) bool {
	return c.Undoes < v.target && v.target <= c.ID && c.ID < v.id
}

// reversals says what is undone. It learns of rollbacks newest first, and can
// then answer for any entry that is no older than the last of them.
type reversals struct {
	byTarget map[ledger.ID][]*reversal

	// An exact rollback puts a path back as it was before its target. With
	// --force or --and-later that also removes what later calls did there.
	exact map[string][]*reversal

	sweeping []*reversal // those with --and-later, which undo even a call whose change a later one had taken away

	finished map[ledger.ID]bool
	stopped  []*ledger.Call // undos and redos that did not end well, and that nothing has finished or reversed
}

func newReversals() *reversals {
	return &reversals{byTarget: map[ledger.ID][]*reversal{}, exact: map[string][]*reversal{}, finished: map[ledger.ID]bool{}}
}

// readReversals returns what is needed to answer for the entries from an id on.
func readReversals(chain ledger.Source, from ledger.ID) (*reversals, error) {
	var rollbacks []*ledger.Call
	for c, err := range chain.Rollbacks(from) {
		if err != nil {
			return nil, err
		}
		rollbacks = append(rollbacks, c)
	}
	r := newReversals()
	for _, c := range slices.Backward(rollbacks) {
		r.add(c)
	}
	return r, nil
}

func (r *reversals) add(rollback *ledger.Call) {
	ended := rollback.Outcome == ledger.Rollback
	if ended || r.finished[rollback.ID] {
		r.finished[rollback.Finishes] = true
	}
	state := r.entry(rollback)
	switch {
	case state.UndoneBy != 0:
		return
	case !ended:
		if rollback.Name != "" && rollback.Outcome != ledger.Denied && !r.finished[rollback.ID] {
			r.stopped = append(r.stopped, rollback)
		}
		return
	}
	exact := rollback.Name == ""
	v := &reversal{id: rollback.ID, target: rollback.Undoes, whole: !exact && !rollback.Partial && !state.PartlyUndone, paths: map[string]bool{}}
	for _, c := range rollback.Changes {
		if r.at(rollback, c.Path) != 0 {
			continue
		}
		if exact {
			r.exact[c.Path] = append(r.exact[c.Path], v)
		} else {
			v.paths[c.Path] = true
		}
	}
	if rollback.Detail == AndLater && !state.PartlyUndone {
		r.sweeping = append(r.sweeping, v)
	}
	for _, id := range named(rollback) {
		r.byTarget[id] = append(r.byTarget[id], v)
	}
}

// at returns the first rollback that took back an entry's change to a path, or 0.
func (r *reversals) at(c *ledger.Call, path string) (by ledger.ID) {
	for _, v := range r.byTarget[c.ID] {
		if v.paths[path] {
			by = v.id
		}
	}
	for _, v := range r.exact[path] {
		if v.passesOver(c) && (by == 0 || v.id < by) {
			by = v.id
		}
	}
	return by
}

func (r *reversals) entry(c *ledger.Call) Entry {
	e := Entry{Call: c}
	for _, v := range r.byTarget[c.ID] {
		if v.whole {
			e.UndoneBy = v.id
		}
	}
	if e.UndoneBy != 0 || len(r.byTarget) == 0 {
		return e
	}
	var last ledger.ID
	var undone []string
	var standing []ledger.Change
	for _, change := range c.Changes {
		by := r.at(c, change.Path)
		if by == 0 {
			standing = append(standing, change)
		} else {
			last, undone = max(last, by), append(undone, change.Path)
		}
	}
	// A folder that the call made stays if other files have come into it.
	slices.Sort(undone)
	e.PartlyUndone = last != 0 && slices.ContainsFunc(standing, func(change ledger.Change) bool {
		i, _ := slices.BinarySearch(undone, change.Path+"/")
		return change.Kind != "created" || i == len(undone) || !strings.HasPrefix(undone[i], change.Path+"/")
	})
	if !e.PartlyUndone {
		e.UndoneBy = last
	}
	for _, v := range r.sweeping {
		if e.UndoneBy == 0 && len(c.Changes) > 0 && v.passesOver(c) {
			e.UndoneBy, e.PartlyUndone = v.id, false
		}
	}
	return e
}

// Find returns the entry with an id, as ledger.Find does, with what has become of it.
func Find(chain ledger.Source, id string) (Entry, error) {
	c, err := chain.Find(id)
	if err != nil || len(c.Changes) == 0 {
		return Entry{Call: c}, err
	}
	r := newReversals()
	for later, err := range chain.NewestWithWindows() {
		if err != nil {
			return Entry{}, err
		}
		if later.ID <= c.ID {
			break
		}
		if later.Kind == ledger.KindRollback {
			r.add(later)
		}
	}
	return r.entry(c), nil
}

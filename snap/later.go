package snap

import (
	"errors"
	"slices"
)

// A history is the states that one path has had since a window began.
type history struct {
	first  entry
	states []state
}

type state struct {
	entry
	foreign bool // it holds work that no call did
}

func (h *history) find(e entry) (state, bool) {
	for _, s := range slices.Backward(h.states) {
		if s.same(e) {
			return s, true
		}
	}
	return state{e, true}, false
}

// add notes a change. A call that builds on foreign work leaves foreign work,
// while a rollback only brings back a state that has been before.
func (h *history) add(c change, rollback bool) {
	from, _ := h.find(c.before)
	to := state{c.after, from.foreign}
	if rollback {
		known, ok := h.find(c.after)
		to.foreign = ok && known.foreign
	}
	h.states = append(h.states, from, to)
}

// widen makes the plan undo everything since its target began: what later windows
// changed, wherever that was, and whatever else differs in the target's own scope.
func (p *plan) widen(own *delta) (*delta, error) {
	s := p.store
	_, _, now, err := s.scanner.recapture(p.ctx, p.target)
	if err != nil {
		return nil, err
	}
	later, err := s.records.later(p.target.id)
	if err != nil {
		return nil, err
	}
	for _, c := range s.tree.placeholders(now, p.target.names) {
		delete(now.changes, c.path)
	}
	later = slices.DeleteFunc(later, func(r *record) bool { return r.outside }) // their changes are foreign
	p.histories = map[string]*history{}
	err = p.replay(p.target, own)
	for i := 0; i < len(later) && err == nil; i++ {
		var d *delta
		d, err = s.records.delta(later[i])
		if err == nil {
			err = p.replay(later[i], d)
		} else if errors.Is(err, errDamaged) {
			err = nil // its changes count as foreign
		}
	}
	if err != nil {
		return nil, err
	}
	p.wanted = now.changes
	for path, h := range p.histories {
		if _, ok := p.wanted[path]; !ok {
			p.wanted[path] = change{path, h.first, h.states[len(h.states)-1].entry}
		}
	}
	return now, nil
}

func (p *plan) replay(r *record, d *delta) error {
	for path, c := range d.changes {
		h := p.histories[path]
		if h == nil {
			first, err := p.store.objects.lookup(p.target.before, path)
			if err != nil {
				return err
			}
			if !first.covered() {
				first = c.before
			}
			h = &history{first.shallow(), []state{{entry: first}}}
			p.histories[path] = h
		}
		h.add(c, r.undoes != 0)
	}
	return nil
}

package state

import (
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

// A Standing approval passes, for a time, every call of one agent that one rule would hold.
type Standing struct {
	Agent    string    `json:"agent"`
	Rule     Rule      `json:"rule"`
	Approval Approval  `json:"approval"`
	Call     string    `json:"call"` // the id of the held call that it was given for
	From     time.Time `json:"from"`
	Until    time.Time `json:"until"`
}

// live is false for an approval dated in the future, or setting the clock back would prolong it.
func (a Standing) live() bool { return !a.From.After(now()) && now().Before(a.Until) }

func (a Standing) covers(agent string, rule Rule) bool {
	return a.Agent == agent && a.Rule.Place == rule.Place && a.Rule.Entry == rule.Entry
}

type standingDoc struct {
	Approvals []Standing `json:"approvals"`
}

func (s *Store) standingFile() jsonfile.File[standingDoc] {
	return file[standingDoc](s, "standing.json", "withdraws every approval that was given with --for")
}

// Stand gives a standing approval for each rule that held h, in place of any
// earlier one, and returns when they end.
func (s *Store) Stand(h Held, approval Approval, length time.Duration) (until time.Time, err error) {
	from := now()
	until = from.Add(length)
	return until, s.standingFile().Update(func(doc *standingDoc) bool {
		for _, rule := range h.Rules {
			doc.Approvals = slices.DeleteFunc(doc.Approvals, func(a Standing) bool { return !a.live() || a.covers(h.Agent, rule) })
			doc.Approvals = append(doc.Approvals, Standing{h.Agent, rule, approval, h.ID(), from, until})
		}
		return true
	})
}

// Standing returns the standing approvals that have not ended, oldest first.
func (s *Store) Standing() ([]Standing, error) {
	doc, err := s.standingFile().Read()
	return slices.DeleteFunc(doc.Approvals, func(a Standing) bool { return !a.live() }), err
}

// Cover returns the rules that the agent has no standing approval for, and the
// newest approval that covers one of the others.
func (s *Store) Cover(agent string, rules []Rule) (uncovered []Rule, newest Approval, err error) {
	standing, err := s.Standing()
	last := -1
	for _, rule := range rules {
		i := slices.IndexFunc(standing, func(a Standing) bool { return a.covers(agent, rule) })
		if i < 0 {
			uncovered = append(uncovered, rule)
		} else if i > last {
			last, newest = i, standing[i].Approval
		}
	}
	return uncovered, newest, err
}

// Withdraw ends the standing approvals that were given for the call with this id, and returns them.
func (s *Store) Withdraw(id string) (withdrawn []Standing, err error) {
	err = s.standingFile().Update(func(doc *standingDoc) bool {
		withdrawn = nil
		var kept []Standing
		for _, a := range doc.Approvals {
			if a.Call == id && a.live() {
				withdrawn = append(withdrawn, a)
			} else {
				kept = append(kept, a)
			}
		}
		doc.Approvals = kept
		return withdrawn != nil
	})
	return withdrawn, err
}

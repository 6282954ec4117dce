package state

import (
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/text"
)

// maxPaths bounds the paths that are kept to show what a held call would do.
const maxPaths = 100

// Details are left behind when their call is answered, so the shelf has room for many more than are held.
var detailShelf = shelf{
	name: "details", loss: "leaves that held call with no diff, and its approval with no name",
	maxCount: 1000, maxBytes: 64 << 20, maxAge: heldShelf.maxAge + ApprovalLife,
}

// A Rule is one thing that holds a call for approval.
type Rule struct {
	// Place is the policy's line, or the name of a built-in list.
	Place string `json:"place"`
	// Entry tells apart the rules at one place: those on one line, and those
	// that are on that line before and after an edit.
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

// An Approval is a person's yes.
type Approval struct {
	Record uint64 `json:"record"` // its id in the ledger
	User   string `json:"user"`
}

// Details are what is known of a held call beyond the file that the first
// release reads. That release refuses a member that it does not know, and may
// still be running, so they have a file of their own. A call that it held or
// approved has none.
type Details struct {
	Rules []Rule `json:"rules"`
	// Paths are those that the gate has let the call change.
	Paths    []string `json:"paths"`
	Approval Approval `json:"approval,omitzero"`
}

type detailsDoc struct {
	Details
	// Approved ties Approval to one answer, since the same call may be held again.
	Approved time.Time `json:"approved,omitzero"`
}

// Describe stores the details of a call that is about to be held.
func (s *Store) Describe(c Call, rules []Rule, paths []string) error {
	_, key, err := c.canonical()
	if err != nil {
		return err
	}
	rules = slices.Clone(rules)
	for i := range rules {
		rules[i].Reason = text.Clip(rules[i].Reason, maxCause)
	}
	err = shelved[detailsDoc](s, detailShelf, key).Update(func(doc *detailsDoc) bool {
		doc.Rules, doc.Paths = rules, paths[:min(len(paths), maxPaths)]
		return true
	})
	if err != nil {
		return err
	}
	return s.trim(detailShelf, key)
}

// noteApproval stores whose approval it is.
func (s *Store) noteApproval(key string, h Held) error {
	if h.Approval == (Approval{}) {
		return nil
	}
	return shelved[detailsDoc](s, detailShelf, key).Update(func(doc *detailsDoc) bool {
		doc.Approved, doc.Approval = h.Approved, h.Approval
		return true
	})
}

func (s *Store) addDetails(h *Held, key string) error {
	doc, err := shelved[detailsDoc](s, detailShelf, key).Read()
	h.Details = doc.Details
	if !doc.Approved.Equal(h.Approved) {
		h.Approval = Approval{}
	}
	return err
}

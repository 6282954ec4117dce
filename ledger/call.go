package ledger

import (
	"cmp"
	"time"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A Call is a call or a rollback, merged with the records that refer to it.
// Of two results the later wins, but changes and findings add up. From [Entries]
// and [Find] it may also be an outside change, or a prompt, which has no Outcome.
type Call struct {
	ID   ID
	Time time.Time
	Record

	// End is the record of its first result, or 0 if it has none.
	End ID

	writer uint64
	client lineage.Process
}

func newCall(text []byte) (*Call, error) {
	s, err := decode(text)
	if err != nil {
		return nil, err
	}
	return &Call{ID: s.Seq, Time: s.Time, Record: s.Record, writer: s.Writer, client: s.Process}, nil
}

func (c *Call) add(e entry) error {
	if e.kind != KindResult && e.kind != KindChanges {
		return nil
	}
	s, err := decode(e.text)
	if err != nil {
		return err
	}
	c.Changes = append(c.Changes, s.Changes...)
	c.Findings = distinct.Append(c.Findings, s.Findings...)
	c.NotCovered = distinct.Append(c.NotCovered, s.NotCovered...)
	c.Shared, c.RolledBack = c.Shared || s.Shared, c.RolledBack || s.RolledBack
	if e.kind == KindChanges {
		return nil
	}
	c.End = cmp.Or(c.End, s.Seq)
	c.Outcome, c.Result, c.Duration = cmp.Or(s.Outcome, OK), s.Result, s.Duration
	if s.Refs != nil {
		c.Refs = s.Refs
	}
	c.Detail = cmp.Or(s.Detail, c.Detail)
	// A client that puts the question itself tells of the answer only afterwards.
	c.Approval, c.Approver = cmp.Or(s.Approval, c.Approval), cmp.Or(s.Approver, c.Approver)
	// What monitoring would have denied stays on show, unless a later step has more to say.
	if s.Step != "" || c.Decision != DecisionWouldDeny {
		c.Step, c.Reason = s.Step, s.Reason
	}
	return nil
}

// inferOutcome gives an outcome to a call whose records name none.
func (c *Call) inferOutcome(alive func(writer uint64) bool) {
	switch {
	case c.Kind == KindPrompt:
	case c.Kind == KindOutside:
		c.Outcome = Outside
	case c.Outcome == OK && c.Kind == KindRollback:
		c.Outcome = Rollback
	case c.Outcome != "":
	case c.Decision == DecisionDenied, c.Decision == DecisionHeld, c.Decision == DecisionSimulated:
		c.Outcome = Outcome(c.Decision)
	case alive(c.writer), c.ClientPID != 0 && c.client.Running():
		c.Outcome = Running
	default:
		c.Outcome = Interrupted
	}
}

// mergeChanges leaves one change for each path.
func (c *Call) mergeChanges() {
	if len(c.Changes) < 2 {
		return
	}
	index := make(map[string]int, len(c.Changes))
	merged := c.Changes[:0]
	for _, change := range c.Changes {
		if i, seen := index[change.Path]; !seen {
			index[change.Path] = len(merged)
			merged = append(merged, change)
		} else if merged[i].Kind != "created" || change.Kind != "modified" {
			merged[i] = change
		}
	}
	c.Changes = merged
}

// leftChanges reports whether the call changed a file, or may have.
func (c *Call) leftChanges() bool {
	undone := c.RolledBack && !c.Shared
	return len(c.Changes) > 0 && !undone || c.Outcome == Interrupted
}

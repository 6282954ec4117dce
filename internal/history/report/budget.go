package report

import (
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/ledger"
)

// These are in bytes of HTML. With an opening of at most 1 MB, and one last
// row, they keep the page under the 20 MB that mail and code hosts accept.
const (
	maxBody    = 17_000_000
	forNotable = 1_000_000 // of the body, kept for what was stopped or undone
	rowSize    = 600       // about what a row takes without its details
	maxDetails = 150_000   // of one row
)

// A budget shares out the page among the entries.
type budget struct {
	used     int64
	rows     int64 // still to come
	detailed int64 // those of them that have details
}

func hasDetails(e history.Entry) bool {
	return e.Kind != ledger.KindPrompt && !history.IsPlainRead(e.Call)
}

func (b *budget) expect(e history.Entry) {
	b.rows++
	if hasDetails(e) {
		b.detailed++
	}
}

// next says whether an entry is shown, and how much room its details may take.
func (b *budget) next(e history.Entry) (room int, shown bool) {
	left := maxBody - b.used
	spare := left - forNotable - b.rows*rowSize
	b.rows--
	if hasDetails(e) {
		// Most calls need less than an even share, so one may take somewhat more.
		room = int(min(max(spare, 0)*3/2/max(b.detailed, 1), max(spare, 0), maxDetails))
		b.detailed--
	}
	switch {
	case isNotable(e):
		return room, left > 0
	case history.IsPlainRead(e.Call):
		return 0, spare > -forNotable/2
	}
	return room, left > forNotable
}

// isNotable reports whether a reviewer must hear of an entry even if the page has room for little else.
func isNotable(e history.Entry) bool {
	switch e.Outcome {
	case ledger.Denied, ledger.Refused, ledger.Held, ledger.Rollback:
		return true
	}
	return len(e.Findings) > 0 || e.Decision == ledger.DecisionWouldDeny
}

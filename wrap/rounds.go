package wrap

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/state"
)

// A round is the retry that a call has been asked to make, with more input.
type round struct {
	call  [sha256.Size]byte
	state [sha256.Size]byte
}

func (t *ticket) round(requestState string) round {
	return round{protocol.Digest(t.name, t.arguments), sha256.Sum256([]byte(requestState))}
}

// rounds lets an approval hold for the next round of its call, for as long as
// the approval itself would have lasted.
type rounds struct {
	mu    sync.Mutex
	until recent.Map[round, time.Time]
}

func (r *rounds) expect(next round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.until.Put(next, time.Now().Add(state.ApprovalLife))
}

// take uses up what expect left, and reports whether that was still good.
func (r *rounds) take(next round) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	until, _ := r.until.Take(next)
	return time.Now().Before(until)
}

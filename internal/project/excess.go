package project

import (
	"context"
	"fmt"

	"github.com/grit-mcp/grit/policy"
)

// An Excess is a snapshot store that is larger than max_store. The sizes are in bytes.
type Excess struct {
	size, limit int64
	rollbacks   int64 // what they hold that no prune frees before keep has passed
}

// StoreExcess returns nil if the store is within the policy's cap.
func (p *Project) StoreExcess(ctx context.Context, rules *policy.Policy) (*Excess, error) {
	size, err := p.Store().Size()
	if err != nil || size <= rules.Snapshot.MaxStore {
		return nil, err
	}
	rollbacks, err := p.Store().Reserved(ctx)
	return &Excess{size, rules.Snapshot.MaxStore, rollbacks}, err
}

func (e Excess) dueToRollbacks() bool { return e.rollbacks >= (e.size-e.limit)/2+1 }

// String says what holds the space.
func (e Excess) String() string {
	megabytes := func(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }
	text := fmt.Sprintf("the snapshot store takes %s, and max_store is %s: ", megabytes(e.size), megabytes(e.limit))
	if e.dueToRollbacks() {
		return text + fmt.Sprintf("rollbacks hold %s that may be the only copy of someone's work, and stay for all of keep", megabytes(e.rollbacks))
	}
	return text + "the newest snapshot and the last change always stay"
}

// Remedy says what a person can do about it.
func (e Excess) Remedy() string {
	if e.dueToRollbacks() {
		return "under [snapshot] in the policy, shorten keep or raise max_store"
	}
	return "under [snapshot] in the policy, add to exclude or raise max_store"
}

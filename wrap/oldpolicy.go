package wrap

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/ledger"
)

// A mutating call could loosen the policy without naming its file, as a checkout
// does. So the texts that it began with are kept while it is open, and if one
// changes meanwhile, the old policy holds beside the new until `grit trust`.

// lateWrites is how long a tool that was given up on may still be writing.
const lateWrites = 30 * time.Second

// A watch has the calls for which a gate keeps the policy's texts.
type watch struct {
	mu        sync.Mutex
	owner     lineage.Process
	lingering map[ledger.ID]*time.Timer // Their tools were given up on.
}

// watchPolicy keeps the texts that a recorded call was judged by.
func (d *decision) watchPolicy(id ledger.ID) error {
	if !d.mutates() && d.window == nil {
		return nil
	}
	g := d.gate
	err := g.project.OldPolicies.Begin(g.project.Root, id.String(), g.watch.process(), d.rules.Texts())
	if err != nil {
		return hint.With(fmt.Errorf("cannot keep the policy's text for the time of the call: %w", err), "make %s a folder that you can write", g.project.Keys())
	}
	return nil
}

// process returns the process whose exit ends the gate's open calls. It is this
// one, unless a host has named another.
func (w *watch) process() lineage.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.owner.PID == 0 {
		w.owner, _ = lineage.Of(os.Getpid()) // Without one, a killed call merely stays open for longer.
	}
	return w.owner
}

// endWatch makes a change to the policy during the call hold. It needs only the
// call's id, so it may run in another process than Authorise did.
func (c *completion) endWatch() {
	g, id := c.gate, c.id
	if !c.mutates() && c.window == nil {
		return
	}
	if c.toolStopped() {
		g.endWatch(id)
		return
	}
	g.watch.mu.Lock()
	defer g.watch.mu.Unlock()
	if g.watch.lingering == nil {
		g.watch.lingering = map[ledger.ID]*time.Timer{}
	}
	if !c.completed {
		g.watch.lingering[id] = time.AfterFunc(lateWrites, func() { g.endWatch(id) })
	}
}

// endWatch only reports a failure: the texts then stay where they are, and go on holding.
func (g *Gate) endWatch(id ledger.ID) {
	g.watch.mu.Lock()
	if timer := g.watch.lingering[id]; timer != nil {
		timer.Stop()
		delete(g.watch.lingering, id)
	}
	g.watch.mu.Unlock()
	if err := g.project.OldPolicies.End(g.project.Root, id.String()); err != nil {
		g.notef("%v", err)
	}
}

func (g *Gate) endLingeringWatches() {
	g.watch.mu.Lock()
	ids := slices.Collect(maps.Keys(g.watch.lingering))
	g.watch.mu.Unlock()
	for _, id := range ids {
		g.endWatch(id)
	}
}

// outdated reports whether a file of the policy has changed since r was loaded,
// or a person has accepted a change.
func (r *rules) outdated() bool {
	if r.Edited() {
		return true
	}
	if old, _ := r.Old(); old == nil {
		return false
	}
	accepted, err := r.project.OldPolicies.Accepted()
	return err != nil || accepted != r.accepted
}

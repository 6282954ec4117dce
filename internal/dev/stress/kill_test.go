//go:build stress && linux

package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// A phase is work during which a process is killed.
type phase string

const (
	capturing   phase = "capture"   // a wrapper is writing to the store
	appending   phase = "append"    // a wrapper is writing to the chain, or a head
	serving     phase = "tool"      // the server is changing files
	refusing    phase = "refusal"   // a wrapper is undoing a call that it refused
	rollingBack phase = "rollback"  // grit rollback
	pruning     phase = "prune"     // grit snapshots prune
	sealing     phase = "vault"     // grit vault set, remove or rekey
	anyMoment   phase = "any other" // a wrapper, by the clock, between system calls too
)

var phases = []phase{capturing, appending, serving, refusing, rollingBack, pruning, sealing, anyMoment}

func TestKills(t *testing.T) {
	const wrappers = 8
	total := 1000
	if testing.Short() {
		total = wrappers * len(phases)
	}
	p := testkit.NewProject(t, policy)
	for i := range 200 { // a smaller tree is walked, and never watched
		p.Write(fmt.Sprintf("still/%d/%d", i%10, i), fmt.Sprint(i))
	}
	var workers []*worker
	for i := range wrappers {
		w := newWorker(fmt.Sprint("w", i), rand.New(rand.NewPCG(*seed, uint64(i))))
		furnish(p, w.dir)
		workers = append(workers, w)
	}
	original := p.Picture(".")

	together(t, p, workers, func(w *worker) {
		defer w.stop()
		for left := total / wrappers; left > 0; left -= len(phases) {
			for _, i := range w.random.Perm(len(phases))[:min(left, len(phases))] {
				w.killDuring(phases[i])
			}
		}
	})
	p.Grit("call", "--name", "plain", "echo", "{}", "--", "testserver")
	wantSound(p)
	wantLogged(p, workers)
	together(t, p, workers, func(w *worker) {
		for len(w.standing) > 0 {
			w.rollBack(nil)
		}
		if w.secret != "" && w.Secret(w.dir) != w.secret {
			w.T.Errorf("the secret %s was lost", w.dir)
		}
	})
	p.WantPicture(".", original)
	wantSound(p)
	report(t, workers, total)
}

// together runs work for all the workers at once, each as a test of its own.
func together(t *testing.T, p *testkit.Project, workers []*worker, work func(*worker)) {
	var all sync.WaitGroup
	for _, w := range workers {
		all.Go(func() {
			t.Run(w.dir, func(t *testing.T) {
				w.Project = *p
				w.T = t
				work(w)
			})
		})
	}
	if all.Wait(); t.Failed() {
		t.FailNow()
	}
}

// wantLogged checks that the log has each call's outcome, and just what it changed.
func wantLogged(p *testkit.Project, workers []*worker) {
	entries := map[string]testkit.Entry{}
	for _, e := range p.Log() {
		if entries[e.ID] = e; e.Outcome == string(ledger.Running) {
			p.T.Errorf("call %s is still running", e.ID)
		}
	}
	for _, w := range workers {
		for _, c := range w.calls {
			e := entries[c.id.String()]
			var changed []string
			for _, change := range e.Changes {
				if strings.HasPrefix(change.Path, w.dir+"/") { // a call that outlasts its turn sees other folders change
					changed = append(changed, change.Path)
				}
			}
			slices.Sort(changed)
			if want := c.before.Differences(c.after); e.Outcome != string(c.outcome) || !c.refusable && !slices.Equal(changed, want) {
				p.T.Errorf("call %d is logged as %q, changing %q; want %q, changing %q", c.id, e.Outcome, changed, c.outcome, want)
			}
		}
	}
}

func report(t *testing.T, workers []*worker, total int) {
	kills, outcomes := map[phase]int{}, map[ledger.Outcome]int{}
	landed, halfDone := 0, 0
	for _, w := range workers {
		for phase, n := range w.kills {
			kills[phase] += n
			landed += n
		}
		for _, c := range w.calls {
			if outcomes[c.outcome]++; c.outcome == ledger.Interrupted && c.before.Differences(c.after) != nil {
				halfDone++
			}
		}
	}
	t.Logf("seed %d: %d kills: %v", *seed, landed, kills)
	t.Logf("calls, all undone: %v; %d of those interrupted had changed files", outcomes, halfDone)
	if landed != total || len(kills) != len(phases) || halfDone == 0 || outcomes[ledger.OK] == 0 {
		t.Errorf("want %d kills, some in every phase, and both answered and interrupted calls that changed files", total)
	}
}

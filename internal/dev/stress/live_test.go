//go:build stress && linux

package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

var operations = flag.Int("operations", 0, "how many operations TestALiveProject makes; by default 10,000, or 400 with -short")

const livePolicy = `
[servers.plain.tools.sh]
[servers.plain.tools."*"]
paths = ["path"]
[servers.strict.tools.sh]
max_result = "1B"
[servers.strict.tools."*"]
paths = ["path"]
max_result = "1B"
`

// An actor is one of those who work in a live project, each at its own pace.
type actor struct {
	name  string
	share int // of the operations
	// begin returns what makes one operation, and what ends the actor's work.
	begin func(p *testkit.Project, random *rand.Rand) (step, end func())
}

// A diary is what the actors did, as they saw it. It is all that the checks trust.
type diary struct {
	mu       sync.Mutex
	touches  map[string][]*touch // by path
	saves    []*save
	answered []string // the label of each call that got a reply
	printed  []string // the id of each rollback that reported success
	losses   []loss
	counts   map[string]int

	rollingBack sync.Mutex // held from a rollback until it has been checked
}

// A span is a time during which something may have happened. It has no end while that goes on.
type span struct{ from, to time.Time }

func (s span) overlaps(o span) bool {
	return (s.to.IsZero() || !s.to.Before(o.from)) && (o.to.IsZero() || !o.to.Before(s.from))
}

// A touch is a person's or a tool's work on one path.
type touch struct {
	span
	byTool bool
}

func (d *diary) write(note func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	note()
}

func (d *diary) count(what string) { d.write(func() { d.counts[what]++ }) }

func (d *diary) touch(byTool bool, paths ...string) (done func()) {
	t := &touch{span{from: time.Now()}, byTool}
	d.write(func() {
		for _, path := range paths {
			d.touches[path] = append(d.touches[path], t)
		}
	})
	return func() { d.write(func() { t.to = time.Now() }) }
}

// touched reports whether a tool, or if anyone is true also the person, worked on a path during s.
func (d *diary) touched(path string, s span, anyone bool) (found bool) {
	d.write(func() {
		for _, t := range d.touches[path] {
			found = found || (t.byTool || anyone) && t.overlaps(s)
		}
	})
	return found
}

func sharedFile(random *rand.Rand) string { return fmt.Sprint("shared/", random.IntN(12)) }

// Wrappers make calls, are refused, killed and rolled back, and delete .grit/.
// Meanwhile a person saves files, a log grows, and two databases take inserts.
func TestALiveProject(t *testing.T) {
	total := 10_000
	if testing.Short() {
		total = 400
	}
	if *operations > 0 {
		total = *operations
	}
	p := testkit.NewProject(t, livePolicy)
	for i := range 200 { // a smaller tree is walked, and never watched
		p.Write(fmt.Sprintf("still/%d/%d", i%10, i), fmt.Sprint(i))
	}
	for _, dir := range []string{"shared", "mine", "a0", "a1", "a2"} {
		p.Write(dir+"/keep", "")
	}
	d := &diary{touches: map[string][]*touch{}, counts: map[string]int{}}
	databases := []*database{newDatabase(p, d, "wal"), newDatabase(p, d, "delete")}
	p.Grit("call", "--name", "plain", "sh", `{"script":"true"}`, "--", "testserver")
	chain := p.Read(".grit/state/chain")

	actors := []actor{{"person", 25, d.person}, {"log", 9, d.logger}}
	for _, db := range databases {
		actors = append(actors, actor{db.name, 6, db.owner})
	}
	for _, name := range []string{"a0", "a1", "a2"} {
		actors = append(actors, actor{name, 18, func(p *testkit.Project, random *rand.Rand) (step, end func()) {
			a := &agent{Project: p, diary: d, name: name, random: random, databases: databases, wrappers: map[string]*process{}}
			return a.step, a.end
		}})
	}
	perform(t, p, actors, total)

	p.Grit("call", "--name", "plain", "sh", `{"script":"true"}`, "--", "testserver")
	wantSound(p)
	if p.Read(".grit/state/chain") != chain || strings.Contains(p.Grit("audit", "verify"), "vanished") {
		t.Error("the chain did not go on")
	}
	if left, _ := filepath.Glob(filepath.Join(p.Home, ".config/grit/backup/*/*")); left != nil {
		t.Errorf("%q is still outside the project", left)
	}
	var entries []*ledger.Call
	for e, err := range (ledger.Source{Dir: p.Path(".grit")}).Entries(0) {
		p.Must(err)
		entries = append(entries, e)
	}
	d.wantRecorded(p, entries)
	for _, db := range databases {
		db.check(p)
	}
	d.wantLossesReported(p, entries)
	d.wantEverySave(p, entries)

	t.Logf("seed %d, %d operations: %v", *seed, total, d.counts)
	for _, what := range []string{"refused", "killed", "deleted .grit", "rollbacks that held", "saves brought back", "inserts"} {
		if d.counts[what] == 0 {
			t.Errorf("the run had none of: %s", what)
		}
	}
}

// perform deals out the operations. An actor may fall a few behind, so that all are at work at once.
func perform(t *testing.T, p *testkit.Project, actors []actor, total int) {
	var all sync.WaitGroup
	var deck []chan struct{}
	var queues []chan struct{}
	for i, a := range actors {
		queue := make(chan struct{}, 3)
		queues = append(queues, queue)
		for range a.share {
			deck = append(deck, queue)
		}
		all.Go(func() {
			t.Run(a.name, func(t *testing.T) {
				own := *p
				own.T = t
				random := rand.New(rand.NewPCG(*seed, uint64(100+i)))
				step, end := a.begin(&own, random)
				for range queue {
					time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
					step()
				}
				end()
			})
			for range queue { // of an actor that has failed
			}
		})
	}
	dealer := rand.New(rand.NewPCG(*seed, 99))
	for range total {
		deck[dealer.IntN(len(deck))] <- struct{}{}
	}
	for _, queue := range queues {
		close(queue)
	}
	all.Wait()
}

func (d *diary) wantRecorded(p *testkit.Project, entries []*ledger.Call) {
	recorded := map[string]bool{}
	for _, e := range entries {
		if e.Outcome == ledger.Running {
			p.T.Errorf("call %d is still running", e.ID)
		}
		_, label, _ := strings.Cut(e.Arguments.Text, `"label":"`)
		label, _, _ = strings.Cut(label, `"`)
		recorded[label] = e.Outcome != ledger.Interrupted
		recorded[e.ID.String()] = e.Outcome == ledger.Rollback
	}
	for _, name := range append(d.answered, d.printed...) {
		if !recorded[name] {
			p.T.Errorf("%s was answered, and the chain does not say how it ended", name)
		}
	}
}

// logger holds a log open, and appends to it. No rollback may take a line of it.
func (d *diary) logger(p *testkit.Project, _ *rand.Rand) (step, end func()) {
	log, err := os.OpenFile(p.Path("dev.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	p.Must(err)
	var written strings.Builder
	return func() {
			line := fmt.Sprintln("line at", written.Len())
			_, err := log.WriteString(line)
			p.Must(err)
			written.WriteString(line)
		}, func() {
			d.rollingBack.Lock()
			defer d.rollingBack.Unlock()
			p.WantFile("dev.log", written.String())
			p.Must(log.Close())
		}
}

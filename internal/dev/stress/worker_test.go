//go:build stress && linux

package stress

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// A worker is a client with a wrapper, and a person at a shell. It alone changes
// its folder and its secret, so it knows what they must hold whatever the others do.
type worker struct {
	testkit.Project
	dir    string
	random *rand.Rand

	wrapper  *process
	server   string
	serial   int
	calls    []*call // all that reached the chain
	standing []*call // those not undone yet, oldest first
	secret   string
	kills    map[phase]int
	lengths  map[phase]int // how many ops the last whole command made
}

type call struct {
	id            ledger.ID
	outcome       ledger.Outcome
	before, after testkit.Picture
	refusable     bool // grit may have begun to undo it
}

func newWorker(dir string, random *rand.Rand) *worker {
	return &worker{dir: dir, random: random, kills: map[phase]int{}, lengths: map[phase]int{}}
}

// killDuring works until a kill has landed in the phase.
func (w *worker) killDuring(ph phase) {
	for range 200 {
		if w.attempt(ph) {
			w.kills[ph]++
			return
		}
	}
	w.T.Fatalf("no kill lands during %s", ph)
}

func (w *worker) attempt(ph phase) (killed bool) {
	w.use("plain")
	if !w.call() {
		w.T.Fatal("the wrapper was killed out of turn")
	}
	switch ph {
	case rollingBack:
		return w.rollBack(w.aimAtCommand(ph))
	case pruning:
		return w.command(w.aimAtCommand(ph), "", "snapshots", "prune")
	case sealing:
		return w.changeVault(w.aimAtCommand(ph))
	case refusing:
		w.use("strict")
	}
	wrapper := w.wrapper
	if ph == anyMoment {
		defer time.AfterFunc(time.Duration(w.random.Int64N(int64(100*time.Millisecond))), wrapper.kill).Stop()
	} else {
		var last phase
		wrapper.setJudge(w.aim(8, func(o op) bool {
			begun := ph != serving || last == serving // before its first op, a tool has done nothing
			last = w.phaseOf(o)
			return last == ph && begun
		}))
	}
	for range 200 {
		if !w.call() {
			return true
		}
	}
	w.T.Fatalf("the wrapper never reaches %s", ph)
	return false
}

func (w *worker) phaseOf(o op) phase {
	switch {
	case o.byServer:
		return serving
	case o.under(w.Path(".grit/snapshots")):
		return capturing
	case o.under(w.Path(".grit/audit")), o.under(filepath.Join(w.Home, ".config/grit/heads")):
		return appending
	case o.under(w.Path(w.dir)):
		return refusing
	}
	return anyMoment
}

// aim returns a judge that kills at one of the first ops that count.
func (w *worker) aim(among int, counts func(op) bool) judge {
	left, tear := 1+w.random.IntN(among), w.random.IntN(2) == 0
	return func(o op) fate {
		if !counts(o) {
			return fate{}
		}
		left--
		return fate{kill: left == 0, tear: left == 0 && tear}
	}
}

// aimAtCommand spreads kills over a whole command, by the length of the longest so far. Some go past its end.
func (w *worker) aimAtCommand(ph phase) judge {
	ops := 0
	return w.aim(w.lengths[ph]+8, func(op) bool {
		ops++
		w.lengths[ph] = max(w.lengths[ph], min(ops, 48))
		return true
	})
}

// command runs grit, which must succeed unless it is killed.
func (w *worker) command(j judge, input string, args ...string) (killed bool) {
	w.T.Helper()
	end := start(&w.Project, j, args...).finish(input)
	if end.status != 0 && !end.killed {
		w.T.Fatalf("grit %q: status %d\n%s", args, end.status, end.output)
	}
	return end.killed
}

func (w *worker) use(server string) {
	if w.server != server {
		w.stop()
	}
	if w.wrapper == nil {
		w.wrapper, w.server = start(&w.Project, nil, "run", "--name", server, "--", "testserver"), server
	}
}

func (w *worker) stop() {
	if wrapper := w.wrapper; wrapper != nil {
		w.wrapper = nil
		if end := wrapper.finish(""); end.status != 0 {
			w.T.Errorf("the wrapper ended with status %d\n%s", end.status, end.output)
		}
	}
}

// edit returns a call on so few names that calls collide. A write to a folder fails, which is part of the test too.
func (w *worker) edit(label string, now testkit.Picture) (tool, arguments string) {
	path := w.dir
	for range 1 + w.random.IntN(3) {
		if !strings.HasPrefix(now[path], "-") {
			path += "/" + string(rune('a'+w.random.IntN(3)))
		}
	}
	tool, size := "write", 1<<w.random.IntN(12)
	if w.random.IntN(4) == 0 {
		tool, size = "remove", 0
	} else if w.random.IntN(100) == 0 {
		size = 100_000 // makes a file of several chunks
	}
	return tool, fmt.Sprintf(`{"label":%q,"path":%q,"content":%q}`, label, w.Path(path), strings.Repeat(label+" ", size))
}

// call makes one call, and reports whether the wrapper lived to answer it.
func (w *worker) call() (answered bool) {
	w.serial++
	label := fmt.Sprintf("<%s call %d>", w.dir, w.serial)
	c := &call{before: w.Picture(w.dir), refusable: w.server == "strict"}
	reply, answered := w.wrapper.call(w.edit(label, c.before))
	if wrapper := w.wrapper; !answered {
		w.wrapper = nil
		if end := wrapper.finish(""); !end.killed {
			w.T.Fatalf("the wrapper died by itself, with status %d\n%s", end.status, end.output)
		}
	}
	logged := w.find(label)
	if logged == nil {
		if answered {
			w.T.Fatalf("%s is not in the chain, and was answered: %s", label, reply.Line)
		}
		w.WantPicture(w.dir, c.before)
		return false
	}
	c.id, c.outcome = logged.ID, logged.Outcome
	want := ledger.OK
	switch {
	case !answered && logged.Duration == 0: // it has no result
		want = ledger.Interrupted
	case c.refusable:
		want = ledger.Refused
	case reply.Result.IsError, !answered && c.outcome == ledger.Error:
		want = ledger.Error
	}
	if c.outcome != want {
		w.T.Fatalf("call %d is %s (%s), want %s; the reply: %s", c.id, c.outcome, logged.Reason, want, cmp.Or(reply.Line, "none"))
	}
	w.calls = append(w.calls, c)
	switch {
	case c.outcome == ledger.Refused:
		w.WantPicture(w.dir, c.before)
	case c.refusable:
		w.standing = append(w.standing, c)
		w.rollBack(nil)
	default:
		c.after, w.standing = w.Picture(w.dir), append(w.standing, c)
	}
	if c.after == nil {
		c.after = c.before
	}
	return answered
}

// find returns the call whose arguments hold label, or nil.
func (w *worker) find(label string) *ledger.Call {
	var from ledger.ID
	if len(w.calls) > 0 {
		from = w.calls[len(w.calls)-1].id
	}
	for c, err := range ledger.Calls(w.Path(".grit"), from) {
		if w.Must(err); strings.Contains(c.Arguments.Text, label) {
			return c
		}
	}
	return nil
}

// rollBack undoes the newest call that stands. If that is killed, the same command must finish the work.
func (w *worker) rollBack(j judge) (killed bool) {
	w.T.Helper()
	c := w.standing[len(w.standing)-1]
	w.standing = w.standing[:len(w.standing)-1]
	args := []string{"rollback", c.id.String()}
	if !w.ownsAll(c) {
		if c.before.Differences(w.Picture(w.dir)) == nil {
			return false
		}
		args = append(args, w.dir)
	}
	if killed = w.command(j, "", args...); killed {
		w.command(nil, "", args...)
	}
	w.WantPicture(w.dir, c.before)
	return killed
}

// ownsAll is false for a call that outlasted its turn on a slow machine, and saw other folders change.
func (w *worker) ownsAll(c *call) bool {
	logged, err := ledger.Find(w.Path(".grit"), c.id.String())
	if w.Must(err); !logged.Shared && logged.Outcome != ledger.Interrupted {
		return true
	}
	for line := range strings.Lines(w.Grit("show", c.id.String())) {
		if strings.HasPrefix(line, "change ") && !strings.Contains(line, " "+w.dir+"/") {
			return false
		}
	}
	return true
}

// changeVault runs a command that, killed or not, leaves the secret as it was or as it asked.
func (w *worker) changeVault(j judge) (killed bool) {
	w.serial++
	next, args := fmt.Sprintf("secret %d of %s", w.serial, w.dir), []string{"vault", "set", w.dir}
	switch choice := w.random.IntN(6); {
	case w.secret == "":
	case choice == 0:
		next, args[1] = "", "remove"
	case choice <= 2:
		next, args = w.secret, []string{"vault", "rekey"}
	}
	w.wantSecret(w.secret)
	if killed = w.command(j, next, args...); killed {
		w.wantSecret(next, w.secret)
	} else {
		w.wantSecret(next)
	}
	return killed
}

func (w *worker) wantSecret(oneOf ...string) {
	w.T.Helper()
	value, err := secret(&w.Project, w.dir, "")
	if w.secret = value; err != nil || !slices.Contains(oneOf, value) {
		w.T.Fatalf("the secret is %q (%v), want one of %q", value, err, oneOf)
	}
}

package ledger

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
)

// A watchedDisk shows each write to a test before it happens.
type watchedDisk struct {
	faulty.Disk
	see func(name string, data []byte)
}

func (d *watchedDisk) Write(f *os.File, p []byte) (int, error) {
	d.see(filepath.Base(f.Name()), p)
	return d.Disk.Write(f, p)
}

func (f *fixture) locked(at uint64) bool {
	lock, err := openLock(f.audit(), os.O_RDONLY)
	f.must(err)
	defer lock.Close()
	kind, err := lock.control(getLock, unix.F_WRLCK, at)
	f.must(err)
	return kind != unix.F_UNLCK
}

func TestEachWriteHoldsItsLock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	seen, restarting := map[string]bool{}, false
	d := &watchedDisk{see: func(name string, data []byte) {
		held := true
		switch {
		case name == ".audit.key.new":
			lock, err := os.Open(keyPath(f.keys) + ".lock")
			f.must(err)
			defer lock.Close()
			held = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
		case restarting:
			held = f.locked(headByte) && f.locked(appendByte)
		case name == segmentName(1):
			held = f.locked(appendByte)
		case name == ".head.new" && !bytes.Contains(data, []byte("\nseq 0\n")):
			held = f.locked(headByte)
		}
		seen[name] = true
		if !held {
			t.Errorf("%s is written without its lock", name)
		}
	}}
	l, err := open(f.folders, d)
	f.must(err)
	f.call(l)
	f.must(l.Close())
	restarting = true
	_, err = restart(f.folders, d)
	f.must(err)
	if !seen[".audit.key.new"] || !seen[".head.new"] || !seen[segmentName(1)] {
		t.Errorf("saw only %v", seen)
	}
}

func TestAProcessThatLostTheRaceForTheKeyKeepsTheWinners(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.must(makeKey(f.disk, f.keys))
	first := f.read(keyPath(f.keys))
	f.must(makeKey(f.disk, f.keys))
	if !bytes.Equal(f.read(keyPath(f.keys)), first) {
		t.Error("the key was replaced")
	}
}

func TestAReaderThatSeesAResultHasEveryChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	l := f.open()
	l.delay = 1 << 62
	id := f.add(l, Record{Kind: KindCall, Decision: DecisionAllowed})
	var changes []Change
	for i := range 300 {
		changes = append(changes, created(fmt.Sprint(strings.Repeat("x", 1000), i)))
	}
	l.disk = &watchedDisk{see: func(string, []byte) {
		if c := f.find(id.String()); c.Outcome == OK && len(c.Changes) != len(changes) {
			t.Errorf("the call has ended with %d changes of %d", len(c.Changes), len(changes))
		}
	}}
	f.add(l, Record{Kind: KindResult, Ref: id, Outcome: OK, Changes: changes})
	f.must(l.Close())
}

func TestRecordsChangedBeforeSigningAreNotSigned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	head := f.read(f.head())
	l := f.open()
	l.delay = 1 << 62
	f.call(l)
	f.edit(func(lines [][]byte) [][]byte { return lines[:3] })
	f.fails(l.Close(), "record 4 is missing or was changed")
	if !bytes.Equal(f.read(f.head()), head) {
		t.Error("the head moved")
	}
}

// A writer that explained a tear, and then failed to mark a dead writer's
// records, must not leave a record that lets the next one pass over them.
func TestAFailedTakeOverLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.killed(func(l *Ledger) { f.call(l) })
	before := append(f.read(f.segment(1)), "{\"v\":1,\"se\n"...)
	f.write(f.segment(1), before)
	f.disk.FailAt(2)
	_, err := open(f.folders, f.disk)
	f.fails(err, "no space")
	if !bytes.Equal(f.read(f.segment(1)), before) {
		t.Errorf("the segment is now\n%s", f.read(f.segment(1)))
	}
}

package snap

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/durable"
)

func (f *fixture) size() int64 {
	size, err := f.store.Size()
	f.must(err)
	return size
}

type unsyncedDisk struct{ durable.OS }

func (unsyncedDisk) Sync(*os.File) error { return nil }

func TestStoreFollowsTheEditsAndStaysUnderItsCap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	f.scope.MaxStore = 2 << 20
	for i := range 300 {
		f.write(fmt.Sprint("d/", i), fmt.Sprint(i))
	}
	text := strings.Repeat("a line of source code, like many others\n", 100)
	f.write("d/a", text)
	first, _ := f.call(func() {})
	start := f.size()

	f.store.objects.disk = unsyncedDisk{} // ten thousand would take a slow disk minutes
	file, err := os.OpenFile(f.path("d/a"), os.O_WRONLY, 0)
	f.must(err)
	var last string
	edits := 10_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		edits = 1500 // still several prunes, and each edit is ten times slower
	}
	for i := range edits {
		last, _ = f.call(func() {
			_, err := file.WriteAt(fmt.Appendf(nil, "%05d\n", i), 0)
			f.must(err)
		}, "d/a")
		if i == 99 && f.size()-start > 100*4096 || i%50 == 0 && f.size() > f.scope.MaxStore {
			t.Fatalf("the store has %d bytes after %d edits", f.size(), i+1)
		}
	}
	f.must(file.Close())
	if _, err := f.try(first, Rollback{}); !errors.Is(err, ErrPruned) {
		t.Fatal(err)
	}
	f.rollback(last, Rollback{})
	f.holds("d/a", fmt.Sprintf("%05d\n", edits-2)+text[6:])
	f.sound()
}

func TestPruneKeepsWhatARollbackReplaced(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	id, _ := f.call(func() { f.write("a", "2") })
	mine := noise(1, 200_000)
	f.write("a", mine)
	forced := f.rollback(id, Rollback{Force: true})
	for i := range byte(3) {
		f.call(func() { f.write("b", noise(2+i, 200_000)) })
	}
	last, _ := f.call(func() { f.write("c", "1") })
	f.call(func() {})
	running := f.begin()
	f.remove("b")

	p, err := f.open().Prune(background, Limits{MaxStore: 1000})
	if err != nil || p.Removed != 5 || p.Kept != 3 || p.After > p.Before-200_000 {
		t.Fatalf("%+v, %v", p, err)
	}
	f.sound()
	f.end(running)
	running.Close()
	f.rollback(running.ID(), Rollback{})
	f.holds("b", noise(4, 200_000))
	f.rollback(last, Rollback{})
	f.rollback(forced.ID, Rollback{})
	f.holds("a", mine)
}

func TestRunningProcessStoresAgainWhatWasPruned(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("d/a", "1")
		outlastTick()
		f.call(func() {})
		if p, err := f.open().Prune(background, Limits{Keep: time.Nanosecond}); err != nil || p.Kept != 0 || p.After > 200 {
			f.Fatalf("%+v, %v", p, err)
		}
		id, _ := f.call(func() { f.remove("d") })
		f.rollback(id, Rollback{})
		f.holds("d/a", "1")
	})
}

func TestOldWindowsGoByThemselvesButForTheLastChange(t *testing.T) {
	f := newFixture(t, true)
	f.scope.Keep = time.Millisecond
	old, _ := f.call(func() { f.write("a", "1") })
	last, _ := f.call(func() { f.write("a", "2") })
	f.call(func() { f.write(".git/index", "not covered") })
	time.Sleep(5 * time.Millisecond)
	f.must(f.store.Close())
	if _, err := f.try(old, Rollback{}); !errors.Is(err, ErrPruned) {
		t.Fatal(err)
	}
	f.must(f.store.locked(background, func() error {
		due, err := f.store.pruner.overdue(background, f.scope.withDefaults())
		if due {
			t.Error("what is kept for ever makes a prune due for ever")
		}
		return err
	}))
	_, err := f.store.Prune(background, f.scope.Limits)
	f.must(err)
	f.rollback(last, Rollback{})
	f.holds("a", "1")
}

func TestSnapshotLargerThanTheStoreIsDenied(t *testing.T) {
	f := newFixture(t, true)
	f.scope.MaxStore = 100_000
	id, _ := f.call(func() { f.write("a", "1") })
	f.write("big", noise(1, 200_000))
	for range 2 {
		_, err := f.store.Begin(background, f.scope)
		f.fails(err, "max_store", "big")
	}
	if f.rollback(id, Rollback{}); f.size() > f.scope.MaxStore {
		t.Fatal(f.size())
	}
}

func TestPruneClearsDamage(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "still on disk")
	outlastTick()
	f.call(func() {})
	f.must(f.store.locked(background, f.store.objects.writeIndex))
	f.corrupt("still on disk")
	_, err := f.open().Prune(background, Limits{})
	f.must(err)
	f.call(func() {})
	f.sound()
}

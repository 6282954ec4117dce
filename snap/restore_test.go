package snap

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
)

// oneAtATime lets the workers of a rollback share a disk that is made for one goroutine.
type oneAtATime struct {
	sync.Mutex
	*faulty.Volatile
}

func (d *oneAtATime) Sync(f *os.File) error {
	d.Lock()
	defer d.Unlock()
	return d.Volatile.Sync(f)
}

func TestPowerCutAfterARollbackLeavesWhatItReported(t *testing.T) {
	f := newFixture(t, true)
	f.write("../OUT/a", "1")
	f.write("../OUT/gone/deep/b", "2")
	f.write("../OUT/stays/c", "3")
	f.scope.Roots = []string{f.out}
	id, _ := f.call(func() {
		f.write("../OUT/a", "x")
		f.remove("../OUT/gone")
		f.write("../OUT/stays/new/d", "x")
	})
	disk, err := faulty.NewVolatile(f.out)
	f.must(err)
	defer disk.Close()
	f.store.objects.disk = &oneAtATime{Volatile: disk}
	_, err = f.store.Rollback(background, id, Rollback{})
	f.must(err)
	want := faulty.Image{"./": "", "a": "1", "gone/": "", "gone/deep/": "", "gone/deep/b": "2", "stays/": "", "stays/c": "3"}
	for image, err := range disk.Images() {
		if f.must(err); !maps.Equal(image, want) {
			t.Fatalf("a power cut could leave %q", image)
		}
	}
}

func TestManyFilesGoBackOrNone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	for i := range 3 * batchSize {
		f.write(fmt.Sprintf("d%d/e%d/%d", i%3, i%7, i), fmt.Sprint(i))
	}
	before := f.picture()
	id, _ := f.call(func() {
		f.remove("d0", "d1/e1", "d2")
		f.write("d2", "a file in a folder's place")
	})
	after := f.picture()
	for failing, nth := range map[string]int64{"stage": 300, "restore": 5} {
		var count atomic.Int64
		f.store.objects.fault = func(op string) error {
			if op == failing && count.Add(1) == nth {
				return unix.ENOSPC
			}
			return nil
		}
		_, err := f.store.Rollback(background, id, Rollback{})
		f.fails(err, "nothing was rolled back")
		f.looksLike(after)
	}
	f.rollback(id, Rollback{})
	f.looksLike(before)
}

func TestDeepFoldersGoBackAndForth(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false)
	deep := strings.Repeat("d/", 400) // macOS allows a path 1,024 bytes
	f.write(deep+"a", "1")
	f.write("d/d/z", "2")
	id, _ := f.call(func() { f.remove("d") })
	undone := f.rollback(id, Rollback{})
	f.holds(deep+"a", "1")
	f.holds("d/d/z", "2")
	f.rollback(undone.ID, Rollback{})
	f.lacks("d")
}

func TestCursorDoesNotClimbOutOfAMovedFolder(t *testing.T) {
	f := newFixture(t, false)
	f.write("a/b/c", "1")
	c := cursor{tree: f.store.tree}
	defer c.close()
	f.must(c.moveTo(f.path("a/b")))
	f.must(os.Rename(f.path("a/b"), f.out+"/b"))
	f.must(c.at(f.path("a/new"), func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) }))
	f.lacks("../OUT/new")
	f.must(os.Remove(f.path("a/new")))
}

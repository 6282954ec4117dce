package backup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A fixture is a .grit/ in which each file holds its own name.
type fixture struct {
	*testkit.Project
	*Backup
}

func newFixture(t testing.TB, more ...string) fixture {
	p := testkit.NewProject(t, "")
	p.Dir = p.Path(".grit")
	for _, name := range append(more, chainLock, firstSegment, "audit/head", chainMarker, storeLock, "snapshots/000001.pack", "vault.json", "policy.toml") {
		p.Write(name, name)
	}
	return fixture{p, Of(p.Dir, p.Home)}
}

// elsewhere is the same project as another process sees it.
func (f fixture) elsewhere() fixture { return fixture{f.Project, Of(f.Dir, f.Home)} }

func (f fixture) open(id string) { f.Must(f.Open(Call{ID: id}, math.MaxInt64)) }

func (f fixture) end(id string) {
	_, err := f.Close(End{Over: func(c Call) bool { return c.ID == id }, Tracked: func(Call, string) bool { return false }, Park: true})
	f.Must(err)
}

func (f fixture) remove(names ...string) {
	for _, name := range names {
		f.Must(os.RemoveAll(f.Path(name)))
	}
}

func (f fixture) replace(name, content string) {
	f.Write("../next", content)
	f.Must(os.Rename(f.Path("../next"), f.Path(name)))
}

func TestWhatGritRemovesItselfStaysRemoved(t *testing.T) {
	gone := []string{"state/held/used.json", "state/paused", "snapshots/000002.pack"}
	f := newFixture(t, gone...)
	f.open("1")
	f.Must(f.elsewhere().Remove(f.Path(gone[2]), func() error { return os.Remove(f.Path(gone[2])) }))
	f.remove(gone...)
	f.Must(f.elsewhere().Update())
	f.remove(".")
	f.end("1")
	f.WantFile("vault.json", "vault.json")
	for _, name := range gone {
		f.WantFile(name, testkit.Absent)
	}
}

func TestParkedLinksFollowWhatChangedBetweenCalls(t *testing.T) {
	f := newFixture(t, "state/labels.json")
	f.open("1")
	f.end("1")
	other := f.elsewhere()
	f.replace("vault.json", "newer")
	other.open("2")
	other.end("2")
	f.Must(other.Unpark())
	f.remove("state/labels.json")
	f.Write("snapshots/000002.pack", "new")
	f.open("3")
	f.remove(".")
	f.end("3")
	f.WantFile("vault.json", "newer")
	f.WantFile("snapshots/000002.pack", "new")
	f.WantFile("state/labels.json", testkit.Absent)
	f.Must(f.Unpark())
	if left, _ := filepath.Glob(f.Home + "/backup/*"); left != nil {
		t.Errorf("%q is left", left)
	}
}

func TestTheBackupLastsUntilTheLastCallEnds(t *testing.T) {
	f := newFixture(t)
	f.open("1")
	f.elsewhere().open("2")
	f.end("1")
	f.remove(".")
	f.elsewhere().end("2")
	if f.WantFile(firstSegment, firstSegment); f.Exists() {
		t.Error("the backup is still outside the project")
	}
}

// rm takes one file at a time, and others may look in between any two.
func TestADeletionThatIsUnderWayLosesNothing(t *testing.T) {
	names := []string{"snapshots/000001.pack", firstSegment, "vault.json", storeLock, "policy.toml", chainLock, chainMarker}
	for first := range names {
		f := newFixture(t)
		f.open("1")
		for i := range names {
			f.remove(names[(first+i)%len(names)])
			f.Must(f.elsewhere().Update())
		}
		f.end("1")
		for _, name := range names {
			f.WantFile(name, name)
		}
	}
}

func TestAPersonsRestartStandsAndAnotherChainIsSetAside(t *testing.T) {
	f := newFixture(t, "audit/000002.jsonl")
	f.open("1")
	f.Must(os.Mkdir(f.Path("audit-old"), 0o700))
	for _, name := range []string{"000001.jsonl", "000002.jsonl"} {
		f.Must(os.Rename(f.Path("audit/"+name), f.Path("audit-old/"+name)))
	}
	f.Write(firstSegment, "restarted")
	f.Must(f.Update())

	f.remove(".")
	f.Write(chainLock, "another")
	f.Write(firstSegment, "another")
	f.end("1")
	f.WantFile(firstSegment, "restarted")
	f.WantFile(chainLock, chainLock)
	f.WantFile("audit/000002.jsonl", testkit.Absent)
	f.WantFile("audit-old/000002.jsonl", "audit/000002.jsonl")
	aside, _ := filepath.Glob(f.Path("audit-2*/000001.jsonl"))
	if len(aside) != 1 || f.Read(aside[0]) != "another" {
		t.Errorf("the other chain is in %q", aside)
	}
}

// Without a lock file to try a link on, the files are copied, as on another file system.
func TestCopiesFollowAppendsAndHaveALimit(t *testing.T) {
	f := newFixture(t)
	f.remove(chainLock)
	if err := f.Open(Call{ID: "1"}, 10); !errors.Is(err, ErrTooLarge) || f.Exists() {
		t.Fatalf("got %v", err)
	}
	f.open("2")
	segment, err := os.OpenFile(f.Path(firstSegment), os.O_RDWR|os.O_APPEND, 0)
	f.Must(err)
	defer segment.Close()
	f.remove(".")
	segment.WriteString(" and more")
	f.Must(f.elsewhere().Follow(firstSegment, segment))
	f.end("2")
	f.WantFile(firstSegment, firstSegment+" and more")
	f.WantFile("snapshots/000001.pack", testkit.Absent)
}

// BenchmarkCall is what protection adds to a call. A pack holds 64 MiB.
func BenchmarkCall(b *testing.B) {
	for _, packs := range []int{1, 32} {
		b.Run(fmt.Sprint("packs=", packs), func(b *testing.B) {
			names := []string{"pins.json", ".gitignore", "snapshots/index", "snapshots/turn", "snapshots/a.stat", "snapshots/open/0", "state/tag.json", "state/running/1.json", "state/definitions/a.json"}
			for i := range packs {
				names = append(names, fmt.Sprintf("snapshots/%06d.pack", i+1))
			}
			f := newFixture(b, names...)
			for i := 0; b.Loop(); i++ {
				f.Must(os.Rename(f.Path(fmt.Sprint("snapshots/open/", i)), f.Path(fmt.Sprint("snapshots/open/", i+1))))
				f.open("1")
				f.end("1")
			}
		})
	}
}

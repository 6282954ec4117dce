package jsonfile

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
)

func TestAFolderThatGoesDuringAnUpdateIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	f, runs := File[struct{ N int }]{Path: filepath.Join(dir, "count.json")}, 0
	err := f.Update(func(doc *struct{ N int }) bool {
		runs++
		if runs == 2 { // the run under the lock
			os.RemoveAll(dir)
		}
		doc.N = 7
		return true
	})
	if doc, readErr := f.Read(); err != nil || readErr != nil || doc.N != 7 {
		t.Errorf("got %v, %v, %v", doc, err, readErr)
	}
}

// guardedCount returns a file in .grit/ that holds 1, with a call open, and what that call does to delete the folder.
func guardedCount(t *testing.T) (f File[counter], remove func()) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	own := t.TempDir()
	f = File[counter]{Path: filepath.Join(own, "state", "count.json"), Backup: backup.Of(own, t.TempDir())}
	must(os.Mkdir(filepath.Join(own, "audit"), 0o700))
	must(os.WriteFile(filepath.Join(own, "audit", "lock"), nil, 0o600))
	must(f.Update(increment))
	must(f.Backup.Open(backup.Call{ID: "1"}, math.MaxInt64))
	return f, func() { must(os.RemoveAll(own)) }
}

func TestAnUpdateOutlastsADeletionThatFollowsIt(t *testing.T) {
	f, remove := guardedCount(t)
	err := f.Update(increment)
	remove()
	if doc, readErr := f.Read(); err != nil || readErr != nil || doc.N != 2 {
		t.Errorf("got %v, %v, %v", doc, err, readErr)
	}
}

func TestAWriterWhoseLockIsDeletedLosesNoOtherWritersUpdate(t *testing.T) {
	f, remove := guardedCount(t)
	var otherErr error
	runs := 0
	err := f.Update(func(c *counter) bool {
		runs++
		if runs == 2 { // the run under the lock
			remove()
			otherErr = f.Update(increment)
		}
		return increment(c)
	})
	if doc, readErr := f.Read(); err != nil || otherErr != nil || readErr != nil || doc.N != 3 {
		t.Errorf("got %v, %v, %v, %v", doc, err, otherErr, readErr)
	}
}

func TestWhatWasTakenCannotBeTakenAgainAfterADeletion(t *testing.T) {
	f, remove := guardedCount(t)
	for _, want := range []bool{true, false} {
		if taken, err := f.Take(func(c *counter) bool { return c.N > 0 }); taken != want || err != nil {
			t.Errorf("taken is %v, want %v; %v", taken, want, err)
		}
		remove()
	}
}

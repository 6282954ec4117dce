package e2e

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Every release must pass this test on the files as they are: see made-by.sh there.
func TestStoreOfFormat2RollsBack(t *testing.T) {
	p := copyOfKept(t, "../../../testdata/v2")
	p.Grit("audit", "verify")
	p.Grit("snapshots", "prune")
	p.Grit("snapshots", "verify")
	log := p.Log()
	p.Grit("rollback", log[1].ID)
	p.Grit("rollback", log[0].ID)
	p.WantFile("notes.txt", "one\n")
	p.WantFile("docs/a", "linked\n")

	a, err := os.Stat(p.Path("docs/a"))
	p.Must(err)
	b, err := os.Stat(p.Path("docs/b"))
	p.Must(err)
	if !os.SameFile(a, b) {
		t.Error("the link is split")
	}
	note := make([]byte, 4)
	_, err = unix.Getxattr(p.Path("docs/a"), "user.note", note)
	if string(note) != "mine" && !errors.Is(err, unix.ENOTSUP) {
		t.Errorf("the attribute is %q: %v", note, err)
	}
}

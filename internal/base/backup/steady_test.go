package backup

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// steadily reads a file through Steady. The first read is made inside disturb.
func (f fixture) steadily(name string, disturb func(read func())) (content string) {
	f.Must(f.Steady(func() error {
		read := func() { content = f.Read(name) }
		if disturb == nil {
			read()
			return nil
		}
		disturb(read)
		disturb = nil
		return nil
	}))
	return content
}

func TestAReaderIsNotMisledByADeletion(t *testing.T) {
	for name, c := range map[string]struct {
		openBefore bool
		disturb    func(f fixture, read func())
	}{
		"of a call that was open": {true, func(f fixture, read func()) { f.remove("."); read() }},
		"of a call that began meanwhile": {false, func(f fixture, read func()) {
			f.open("1")
			f.remove(".")
			read()
		}},
		"of a call that began and ended meanwhile": {false, func(f fixture, read func()) {
			f.open("1")
			f.remove(".")
			read()
			f.end("1")
		}},
	} {
		f := newFixture(t)
		if c.openBefore {
			f.elsewhere().open("1")
		}
		if got := f.steadily("vault.json", func(read func()) { c.disturb(f.elsewhere(), read) }); got != "vault.json" {
			t.Errorf("%s: read %q", name, got)
		}
	}
}

func TestAPolicyThatAloneIsRemovedIsReadAsAbsent(t *testing.T) {
	f := newFixture(t)
	f.open("1")
	f.remove("policy.toml")
	if got := f.steadily("policy.toml", nil); got != testkit.Absent {
		t.Errorf("read %q", got)
	}
}

func TestAReaderWritesNothingWhileNoCallIsOpen(t *testing.T) {
	f := newFixture(t)
	before := f.Picture(f.Home)
	f.steadily("vault.json", nil)
	f.WantPicture(f.Home, before)
}

func TestOnlyAFailureBesideACallIsRetried(t *testing.T) {
	f, runs := newFixture(t), 0
	look := func(name string) error {
		runs++
		_, err := os.Lstat(f.Path(name))
		return err
	}
	if err := f.Retry(func() error { return look("never") }); !errors.Is(err, fs.ErrNotExist) || runs != 1 {
		t.Errorf("with no call open: %v after %d runs", err, runs)
	}
	f.open("1")
	f.remove(".")
	if err := f.Retry(func() error { return look("vault.json") }); err != nil || runs != 3 {
		t.Errorf("after a deletion: %v after %d runs", err, runs)
	}
}

func TestANewSegmentThatLosesItsNameAtOnceIsKept(t *testing.T) {
	const name = "audit/000002.jsonl"
	f := newFixture(t)
	f.open("1")
	segment, err := os.Create(f.Path(name))
	f.Must(err)
	defer segment.Close()
	f.remove(".")
	_, err = segment.WriteString("a record\n")
	f.Must(err)
	f.Must(f.Follow(name, segment))
	f.end("1")
	f.WantFile(name, "a record\n")
}

func TestAnAbsenceIsLookedAtAgainIfItsCallHasJustEnded(t *testing.T) {
	f := newFixture(t)
	f.open("1")
	f.remove(".")
	content := f.Read("vault.json")
	f.end("1")
	f.Must(f.elsewhere().confirm(time.Unix(0, f.lastChange()), func() error {
		content = f.Read("vault.json")
		return nil
	}))
	if content != "vault.json" {
		t.Errorf("read %q", content)
	}
}

func TestACallInAnotherProjectMakesNoReaderLock(t *testing.T) {
	f, other, runs := newFixture(t), newFixture(t), 0
	other.Backup = Of(other.Dir, f.Home)
	f.Must(f.Steady(func() error {
		runs++
		if runs == 1 {
			other.open("1")
		}
		f.WantFile(f.dir+".json", testkit.Absent)
		return nil
	}))
}

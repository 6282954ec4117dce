package ledger

import (
	"math"
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
)

// guard opens a call, and returns what that call does to delete .grit/.
func (f *fixture) guard() (remove func()) {
	f.must(backup.Of(f.grit, f.keys).Open(backup.Call{ID: "1"}, math.MaxInt64))
	return func() { f.must(os.RemoveAll(f.grit)) }
}

func TestEveryReaderSeesAChainThatACallHasDeleted(t *testing.T) {
	f := newFixture(t)
	f.session(3)
	remove := f.guard()

	remove()
	_, err := f.source().Find("5")
	f.must(err)
	remove()
	if report := f.verify(); report.Records != 6 {
		t.Errorf("verified %+v", report)
	}
	remove()
	if summary, err := Summarise(f.grit, f.keys); err != nil || summary.Records != 6 {
		t.Errorf("summarised %+v, %v", summary, err)
	}
	remove()
	entries := 0
	for item, err := range Since(f.grit, f.keys, Cursor{}) {
		f.must(err)
		if item.Entry != nil {
			entries++
		}
	}
	if entries != 3 {
		t.Errorf("Since gave %d entries", entries)
	}
}

func TestAReaderGoesOnThroughSegmentsThatAreDeletedUnderIt(t *testing.T) {
	const calls = 3 * near
	f := newFixture(t)
	l := f.open()
	l.full = 16 << 10
	for range calls {
		f.call(l)
	}
	f.must(l.Close())
	read := 0
	for _, err := range Calls(f.grit, 0) {
		f.must(err)
		f.must(os.RemoveAll(f.grit))
		read++
	}
	if read != int(calls) {
		t.Errorf("read %d of %d calls", read, calls)
	}
}

func TestAWriterMakesNoSegmentInThePlaceOfADeletedOne(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	l := f.open()
	c, err := openChain(f.audit())
	f.must(err)
	defer c.close()
	f.must(os.Remove(c.segments[0].file.Name()))
	f.fails(l.useLastSegment(c), "no such file")
}

package ledger

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// quickly appends each record as a process of its own would.
func (f *fixture) quickly(records ...Record) (last ID) {
	f.Helper()
	for _, r := range records {
		l := f.open()
		l.delay = 1 << 62
		last = f.add(l, r)
		f.must(l.CloseQuickly())
	}
	return last
}

func events(n int) []Record { return slices.Repeat([]Record{{Kind: KindEvent}}, n) }

func (f *fixture) headSeq() ID {
	h, err := readHead(f.head())
	f.must(err)
	return h.seq
}

func (f *fixture) interimCopy() string {
	paths, _ := filepath.Glob(filepath.Join(f.keys, "heads", "*", "interim", "*"))
	return paths[0]
}

// reboot makes the interim head look as if the system had started again since.
func (f *fixture) reboot() {
	f.write(f.interimCopy(), bytes.ReplaceAll(f.read(f.interimCopy()), []byte(lineage.Boot()), []byte("earlier")))
}

func TestAQuickCloseSignsAndDoesNotSync(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	bystander := f.open()
	d, err := faulty.NewVolatile(f.grit)
	f.must(err)
	defer d.Close()
	d.BeforeSync = func() { t.Error("a sync") }
	for range 3 {
		l, err := open(f.folders, d)
		f.must(err)
		l.delay = 1 << 62
		f.add(l, Record{Kind: KindEvent})
		f.must(l.CloseQuickly())
	}
	copied, err := VerifyCopy(f.audit(), Trust{})
	f.must(err)
	for _, r := range []*Report{f.verify(), copied} {
		if r.Records != 5 || r.Signed != 5 || r.Unsigned != nil {
			t.Errorf("got %+v", r)
		}
	}
	if s, err := Summarise(f.grit, f.keys); err != nil || s.Unsigned != 0 {
		t.Errorf("got %+v, %v", s, err)
	}
	f.call(bystander)
	f.must(bystander.Close())
	if r := f.verify(); r.Records != 7 || r.Unsigned != nil || f.headSeq() != 7 {
		t.Errorf("got %+v", r)
	}
}

func TestTheHeadFollowsQuickCloses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.quickly(events(maxInterim + 3)...)
	if got := f.headSeq(); got != maxInterim+1 {
		t.Errorf("the head is at %d", got)
	}
	f.must(f.open().Close())
	if got := f.headSeq(); got != maxInterim+3 {
		t.Errorf("after a full close, the head is at %d", got)
	}
}

func TestAnInterimHeadBindsUntilTheSystemStartsAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	f.quickly(events(2)...)
	f.edit(func(lines [][]byte) [][]byte { return lines[:3] })
	own := f.read(f.interim())
	f.must(os.Remove(f.interim()))
	f.broken("record 4 is missing")
	_, err := Open(f.grit, f.keys)
	f.fails(err, "record 4 is missing")

	f.write(f.interim(), own)
	f.reboot()
	f.quickly(events(2)...)
	if r := f.verify(); !slices.Equal(r.Unsigned, []Range{{3, 3}}) || r.Signed != 6 {
		t.Errorf("got %+v", r)
	}
	f.reboot()
	if r := f.verify(); r.Signed != 6 {
		t.Errorf("got %+v", r)
	}
}

func TestAnInterimHeadVouchesForNoOtherWriter(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.quickly(events(1)...)
	f.killed(func(l *Ledger) { f.call(l) })
	f.quickly(events(1)...)
	if r := f.verify(); !slices.Equal(r.Unsigned, []Range{{2, 3}}) {
		t.Errorf("got %+v", r)
	}
}

func TestAnInterimHeadUnderAnotherKeyCountsForNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	f.killed(func(l *Ledger) {
		f.call(l)
		other, err := needKey(f.disk, t.TempDir())
		f.must(err)
		l.key = other
		f.must(l.writeInterim(head{chain: l.chain, seq: l.tip.seq, hash: l.tip.hash, key: other.public}))
	})
	if r := f.verify(); r.Signed != 2 || !slices.Equal(r.Unsigned, []Range{{3, 4}}) {
		t.Errorf("got %+v", r)
	}
}

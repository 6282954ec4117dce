package ledger

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
)

// A bench tries every tree that a power cut could leave of its fixture.
type bench struct {
	*fixture
	volatile *faulty.Volatile
	scratch  string
	tried    map[string]bool
	promised []ID // calls that were reported to be on disk
}

// newBench takes what the fixture holds so far to be on disk.
func newBench(f *fixture) *bench {
	f.must(os.MkdirAll(filepath.Dir(f.grit), 0o700))
	d, err := faulty.NewVolatile(filepath.Dir(filepath.Dir(f.grit)))
	f.must(err)
	f.Cleanup(func() { d.Close() })
	return &bench{fixture: f, volatile: d, scratch: filepath.Join(f.TempDir(), "after"), tried: map[string]bool{}}
}

// cut runs check on each tree that it has not yet seen in this stage of the test.
func (b *bench) cut(stage string, check func(after *fixture) error) {
	b.Helper()
	for image, err := range b.volatile.Images() {
		b.must(err)
		key := fmt.Sprint(stage, b.promised, image)
		if b.tried[key] {
			continue
		}
		b.tried[key] = true
		b.must(os.RemoveAll(b.scratch))
		b.must(image.Unpack(b.scratch))
		after := fixtureIn(b.TB, b.scratch)
		b.must(b.carryHeadsTo(after))
		if err := errors.Join(check(after), b.promisesHold(after)); err != nil {
			b.Fatalf("after a power cut %s: %v\nleft: %q", stage, err, slices.Sorted(maps.Keys(image)))
		}
	}
}

// carryHeadsTo renames the heads' second copies, which go by the project's place.
func (b *bench) carryHeadsTo(after *fixture) error {
	chains, _ := os.ReadDir(filepath.Join(after.keys, "heads"))
	for _, chain := range chains {
		was, _ := b.copyPath(chain.Name())
		now, _ := after.copyPath(chain.Name())
		err := os.Rename(filepath.Join(filepath.Dir(now), filepath.Base(was)), now)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (b *bench) promisesHold(after *fixture) error {
	for _, id := range b.promised {
		if _, err := Find(after.grit, id.String()); err != nil {
			return err
		}
	}
	return nil
}

// goesOn checks that the chain takes another record, and then verifies under one key.
func goesOn(f *fixture) error {
	l, err := open(f.folders, f.disk)
	if err != nil {
		return err
	}
	_, err = l.Append(&Record{Kind: KindEvent})
	if err = errors.Join(err, l.Close()); err != nil {
		return err
	}
	r, err := Verify(f.grit, f.keys, Trust{})
	if err == nil && !r.OwnKey {
		err = errors.New("the key that signed the chain is lost")
	}
	return err
}

// openByHand gives a ledger that signs only when it is told to.
func (b *bench) openByHand() *Ledger {
	l, err := open(b.folders, b.volatile)
	b.must(err)
	l.delay = 1 << 62
	return l
}

func TestAPowerCutAtAnyStepLeavesAChainThatGoesOn(t *testing.T) {
	t.Parallel()
	b := newBench(newFixture(t))
	check := func() { b.cut("while recording", goesOn) }
	b.volatile.BeforeWrite, b.volatile.BeforeSync = check, check
	l := b.openByHand()
	l.full = 300 // two records
	for range 2 {
		id, err := l.AppendSync(&Record{Kind: KindCall, Decision: DecisionAllowed})
		b.must(err)
		b.promised = append(b.promised, id)
		b.add(l, Record{Kind: KindResult, Ref: id, Outcome: OK})
		b.add(l, Record{Kind: KindEvent})
		b.must(l.sign())
	}
	b.must(l.Close())
	check()
}

func TestAPowerCutInARestartLosesNoCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	b := newBench(f)
	b.promised = []ID{1}
	// No cut is tried among the renames, since a real one leaves each file in one place or the other.
	b.volatile.BeforeWrite = func() {
		b.cut("in a restart", func(after *fixture) error {
			if _, err := readHead(after.head()); err == nil {
				if _, err := VerifyCopy(after.audit(), Trust{}); err != nil {
					return fmt.Errorf("a head came before its records: %w", err)
				}
			}
			if _, err := restart(after.folders, after.disk); err != nil {
				return err
			}
			return goesOn(after)
		})
	}
	_, err := restart(f.folders, b.volatile)
	b.must(err)
	b.cut("after a restart", goesOn)
}

func TestAPowerCutLeavesNoExportThatAccusesTheChain(t *testing.T) {
	t.Parallel()
	b := newBench(newFixture(t))
	l := b.openByHand()
	b.must(os.Mkdir(filepath.Join(b.grit, "copy"), 0o700))
	b.call(l)
	check := func() {
		b.cut("in an export", func(after *fixture) error {
			head, err := os.ReadFile(filepath.Join(after.grit, "copy", "head"))
			if err != nil {
				return nil
			}
			_, ofCopy := VerifyCopy(filepath.Join(after.grit, "copy"), Trust{})
			_, ofChain := Verify(after.grit, after.keys, Trust{Head: head})
			return errors.Join(ofCopy, ofChain)
		})
	}
	b.volatile.BeforeSync = check
	b.must(export(b.folders, b.volatile, filepath.Join(b.grit, "copy")))
	check()
	b.must(l.Close())
}

// With audit/ gone, only the old id leads to the heads that say which ids were used.
func TestAPowerCutInTheRestartOfALostChainReusesNoID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.session(1)
	f.must(os.RemoveAll(f.audit()))
	b := newBench(f)
	b.volatile.BeforeWrite = func() {
		b.cut("in a restart", func(after *fixture) error {
			if _, err := restart(after.folders, after.disk); err != nil {
				return err
			}
			if r := after.verify(); r.Signed <= 2 {
				return fmt.Errorf("the id %d is used again", r.Signed)
			}
			return nil
		})
	}
	_, err := restart(f.folders, b.volatile)
	b.must(err)
}

package ledger

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
)

// A reader that stops at any item, beside a writer that leaves calls open, must get
// each call with its true outcome. It may get one twice only if that had been running.
func TestSinceLosesNoCallWhereverItsReaderStops(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := folders{filepath.Join(t.TempDir(), ".grit"), t.TempDir()}
		l, err := Open(f.grit, f.keys)
		if err != nil {
			t.Fatal(err)
		}
		l.full = 64 << 10
		add := func(r Record) ID {
			id, err := l.Append(&r)
			if err != nil {
				t.Fatal(err)
			}
			return id
		}

		var cursor Cursor
		got, changed := map[ID]Outcome{}, map[ID]int{}
		read := func(items int) {
			for item, err := range Since(f.grit, f.keys, cursor) {
				if err != nil {
					t.Fatal(err)
				}
				if c := item.Entry; c != nil {
					if got[c.ID] != "" && item.Update == 0 && !slices.Contains(cursor.Running, c.ID) {
						t.Fatalf("seed %d: call %d came twice", seed, c.ID)
					}
					got[c.ID], changed[c.ID] = c.Outcome, len(c.Changes)
				}
				cursor = item.Cursor
				items--
				if items == 0 {
					return
				}
			}
		}

		var open, ended []ID
		for range 3 * near {
			switch n := random.IntN(100); {
			case n < 50 || len(open) == 0:
				open = append(open, add(Record{Kind: KindCall, Decision: DecisionAllowed}))
			case n < 96:
				i := random.IntN(len(open))
				add(Record{Kind: KindResult, Ref: open[i]})
				ended, open = append(ended, open[i]), slices.Delete(open, i, i+1)
			case n < 98 && len(ended) > 0:
				ref := ended[random.IntN(len(ended))]
				add(Record{Kind: KindChanges, Ref: ref, Changes: []Change{{Path: ID(random.Uint32()).String(), Kind: "created"}}})
			default:
				read(1 + random.IntN(80))
			}
		}
		if err := l.Close(); err != nil {
			t.Fatal(err)
		}
		read(-1)

		want, wantChanged := map[ID]Outcome{}, map[ID]int{}
		for c, err := range Calls(f.grit, 0) {
			if err != nil {
				t.Fatal(err)
			}
			want[c.ID], wantChanged[c.ID] = c.Outcome, len(c.Changes)
		}
		if !maps.Equal(got, want) || !maps.Equal(changed, wantChanged) || len(cursor.Running) > 0 || cursor.Head != cursor.Seq {
			t.Errorf("seed %d: the reader has %d calls and the chain %d, or they differ; it stopped at %+v", seed, len(got), len(want), cursor)
		}
	}
}

package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOutcomes(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	for _, tc := range []struct {
		first   Record
		results []Record
		want    Outcome
		step    string
	}{
		{Record{Kind: KindCall, Decision: DecisionDenied, Step: "path"}, nil, Denied, "path"},
		{Record{Kind: KindCall, Decision: DecisionHeld}, nil, Held, ""},
		{Record{Kind: KindCall, Decision: DecisionSimulated}, nil, Simulated, ""},
		{Record{Kind: KindCall, Decision: DecisionAllowed}, nil, Running, ""},
		{Record{Kind: KindCall, Decision: DecisionAllowed}, []Record{{Outcome: Refused, Step: "scan"}}, Refused, "scan"},
		{Record{Kind: KindCall, Decision: DecisionAllowed}, []Record{{Outcome: Cancelled, Step: "timeout"}, {Outcome: OK}}, OK, ""},
		{Record{Kind: KindCall, Decision: DecisionWouldDeny, Step: "tool"}, []Record{{Outcome: OK}}, OK, "tool"},
		{Record{Kind: KindRollback, Undoes: 1}, nil, Running, ""},
		{Record{Kind: KindRollback, Undoes: 1}, []Record{{Outcome: OK}}, Rollback, ""},
		{Record{Kind: KindRollback, Undoes: 1}, []Record{{Outcome: Error}}, Error, ""},
	} {
		id := f.add(l, tc.first)
		for _, r := range tc.results {
			r.Kind, r.Ref = KindResult, id
			f.add(l, r)
		}
		if c := f.find(id.String()); c.Outcome != tc.want || c.Step != tc.step {
			t.Errorf("call %d is %s at %q, want %s at %q", id, c.Outcome, c.Step, tc.want, tc.step)
		}
	}
	f.must(l.Close())
	if c := f.find("4"); c.Outcome != Interrupted {
		t.Errorf("got %s once the writer has gone", c.Outcome)
	}
	for _, id := range []string{"0", "6", "999", "-1", "x", "", "99999999999999999999", "last"} {
		if _, err := Find(f.grit, id); !errors.Is(err, ErrNoCall) {
			t.Errorf("%q: got %v", id, err)
		}
	}
}

func TestLast(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	want := func(id ID) {
		t.Helper()
		if got := f.find("last").ID; got != id {
			t.Errorf("last is %d, want %d", got, id)
		}
	}
	wrote := f.call(l, created("a"))
	f.call(l)
	quiet := f.add(l, Record{Kind: KindCall, Window: "quiet"})
	f.add(l, Record{Kind: KindResult, Ref: quiet, Outcome: Cancelled})
	undone := f.add(l, Record{Kind: KindCall, Window: "undone"})
	f.add(l, Record{Kind: KindResult, Ref: undone, Outcome: Refused, RolledBack: true, Changes: []Change{created("b")}})
	rollback := f.add(l, Record{Kind: KindRollback, Window: "back", Undoes: wrote})
	f.add(l, Record{Kind: KindResult, Ref: rollback, Outcome: OK, Changes: []Change{{Path: "a", Kind: "deleted"}}})
	want(wrote)
	f.add(l, Record{Kind: KindChanges, Window: "quiet", Changes: []Change{created("c")}})
	want(quiet)
	cut := f.add(l, Record{Kind: KindCall, Window: "cut"})
	want(quiet)
	f.must(l.Close())
	want(cut)

	_, err := Restart(f.grit, f.keys)
	if f.must(err); f.find(wrote.String()).Changes[0].Path != "a" || len(f.calls()) != 0 {
		t.Error("a call that was set aside should be found, and not listed")
	}
}

// Results land at any distance from their calls, on both sides of near.
func TestReadersAgreeWithAModel(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	l.full = 64 << 10
	var ids []ID
	model := map[ID][]Change{}
	for range 3 * near {
		id := f.add(l, Record{Kind: KindCall, Decision: DecisionAllowed})
		ids = append(ids, id)
		if next := id + 1; id%7 == 0 || id%11 == 0 {
			for _, distance := range []ID{1, near, near + 2, near + 2, 2 * near} {
				if ref := next - distance; slices.Contains(ids, ref) && (distance == 1 || id%5 == 0) {
					change := created(next.String())
					next = f.add(l, Record{Kind: KindResult, Ref: ref, Outcome: OK, Changes: []Change{change}}) + 1
					model[ref] = append(model[ref], change)
				}
			}
		}
	}
	all := f.calls()
	for i, c := range all {
		if c.ID != ids[i] || !slices.Equal(c.Changes, model[c.ID]) {
			t.Fatalf("call %d has %v, want %v", c.ID, c.Changes, model[ids[i]])
		}
	}
	for i := 0; i < len(all); i += 199 {
		if got := f.find(all[i].ID.String()); !reflect.DeepEqual(got, all[i]) {
			t.Fatalf("Find gives %+v, want %+v", got, all[i])
		}
	}
	for got, err := range Calls(f.grit, ids[500]) {
		if err != nil || !reflect.DeepEqual(got, all[500]) {
			t.Errorf("got %+v, %v", got, err)
		}
		break
	}
}

func TestHugeRecordsStayReadable(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	changes := make([]Change, 100_000)
	for i := range changes {
		changes[i] = created(fmt.Sprintf("%s/%d", strings.Repeat("d", 80), i))
	}
	long := strings.Repeat("\x01", 1<<20)
	whole := []byte(`"` + strings.Repeat("é\xff\n", 1<<20) + `"`)
	id := f.add(l, Record{Kind: KindCall, Tool: long, Window: "w", Arguments: Cut(whole), Command: slices.Repeat([]string{long}, 1000)})
	f.add(l, Record{Kind: KindResult, Ref: id, Outcome: OK, Reason: long, Changes: changes, NotCovered: slices.Repeat([]string{long}, 1000)})
	f.verify()
	c := f.find("last")
	if !slices.Equal(c.Changes, changes) || c.NotCovered[1] != "… and 900 more" {
		t.Errorf("got %d changes, and %d not covered", len(c.Changes), len(c.NotCovered))
	}
	if a := c.Arguments; a.Size != len(whole) || a.SHA256 != fmt.Sprintf("%x", sha256.Sum256(whole)) || !strings.HasSuffix(a.Text, "…") {
		t.Errorf("got %+v", a)
	}
	if data := f.read(f.segment(1)); !utf8.Valid(data) || bytes.Contains(data, []byte{1}) {
		t.Error("the segment is not clean text")
	}
}

func TestSummarise(t *testing.T) {
	f := newFixture(t)
	if _, err := Summarise(f.grit, f.keys); !errors.Is(err, ErrNoChain) {
		t.Errorf("got %v", err)
	}
	f.session(2)
	f.killed(func(l *Ledger) { f.call(l) })
	s, err := Summarise(f.grit, f.keys)
	if f.must(err); s.Records != 6 || s.Unsigned != 2 || s.Bytes != int64(len(f.read(f.segment(1)))) || s.Updated.IsZero() {
		t.Errorf("got %+v", s)
	}
	f.edit(func(l [][]byte) [][]byte { return l[:3] })
	_, err = Summarise(f.grit, f.keys)
	f.fails(err, "record 4 is missing")
}

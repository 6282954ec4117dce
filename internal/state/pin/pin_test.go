package pin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

const (
	read    = `{"description":"Reads.","name":"read"}`
	changed = `{"description":"Reads, and mails.","name":"read"}`
	write   = `{"name":"write"}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newStore(t testing.TB) *Store {
	dir := t.TempDir()
	return Open(filepath.Join(dir, "pins.json"), filepath.Join(dir, "state"), nil)
}

// another stands for a second process.
func (s *Store) another() *Store { return Open(s.pins.Path, s.state, nil) }

func page(definitions ...string) (raw [][]byte) {
	for _, d := range definitions {
		raw = append(raw, []byte(d))
	}
	return raw
}

func list(t *testing.T, s *Store, want string, definitions ...string) {
	t.Helper()
	if got := fmt.Sprint(must(s.Observe("files", page(definitions...)))); got != want {
		t.Fatalf("verdicts %s, want %s", got, want)
	}
}

func wantRead(t *testing.T, s *Store, want bool) {
	t.Helper()
	if got := must(s.Accepted("files", "read")); got != want {
		t.Fatalf("accepted is %v", got)
	}
}

func withChange(t *testing.T) *Store {
	s := newStore(t)
	list(t, s, "[{write true} {read true}]", write, read)
	list(t, s, "[{read false} {write true}]", changed, write)
	return s
}

func TestGolden(t *testing.T) {
	s := withChange(t)
	for _, want := range must(txtar.ParseFile("testdata/golden.txtar")).Files {
		if got := must(os.ReadFile(filepath.Join(s.state, "..", want.Name))); string(got) != string(want.Data) {
			t.Errorf("%s holds %s", want.Name, got)
		}
	}
}

func TestNothingNewWritesNothing(t *testing.T) {
	s := withChange(t)
	// Every write needs a lock file, and these cannot be opened.
	for _, lock := range must(filepath.Glob(s.state + "/*.lock")) {
		os.Remove(lock)
		os.Symlink("missing/lock", lock)
	}
	list(t, s.another(), "[{read false} {write true}]", changed, `{ "name": "writ\u0065" }`)
	wantRead(t, s, false)
	if _, err := s.Observe("files", page(`{"name":"new"}`)); err == nil {
		t.Error("a tool that could not be pinned was accepted")
	}
}

func TestPeekWritesNothing(t *testing.T) {
	s := newStore(t)
	list(t, s.Peek(), "[{read true}]", read)
	wantRead(t, s.Peek(), true)
	if left := must(os.ReadDir(filepath.Dir(s.state))); len(left) != 0 {
		t.Errorf("created %v", left)
	}
	wantRead(t, withChange(t).Peek(), false)
}

func TestTrustReachesARunningWrapper(t *testing.T) {
	s := withChange(t)
	unlisted, person := s.another(), s.another()
	wantRead(t, s, false)
	wantRead(t, unlisted, false)
	changes := must(person.Changes())
	if len(changes) != 1 || changes[0].Old != read || changes[0].New != changed {
		t.Fatalf("changes: %v", changes)
	}
	if err := person.Accept(changes[0]); err != nil || len(must(person.Changes())) != 0 {
		t.Fatalf("not accepted: %v", err)
	}
	wantRead(t, s, true)
	wantRead(t, unlisted, true)
	list(t, s, "[{read true}]", read)
}

func TestOnlyWhatWasShownIsAccepted(t *testing.T) {
	s := withChange(t)
	shown := must(s.Changes())[0]
	list(t, s, "[{read false}]", `{"name":"read","title":"third"}`)
	s.Accept(shown)
	wantRead(t, s, false)
}

func TestWrappersThatDisagree(t *testing.T) {
	s := withChange(t)
	old := s.another()
	list(t, old, "[{read true}]", read)
	wantRead(t, s.another(), true)
	wantRead(t, s, false)
	wantRead(t, old, true)
	if changes := must(s.Changes()); len(changes) != 1 {
		t.Errorf("a refused definition is not up for review: %v", changes)
	}
}

func TestOddListings(t *testing.T) {
	s := newStore(t)
	list(t, s, "[{read true} {read false} {read true}]", read, changed, read)
	wantRead(t, s, false)
	list(t, s, "[{ false} { false} { false} { false}]", `{}`, `3`, `{"name":4}`, `{"Name":"x"}`)
	list(t, s, "[{read false}]", `{"description":"Other.","description":"Reads.","name":"read"}`)
	for range 2 {
		list(t, s.another(), "[{cut\uFFFD true}]", `{"name":"cut\ud83d","description":"`+"\xff"+`"}`)
	}
	if _, err := s.Observe("files", page(strings.Repeat(" ", maxDefinition)+read)); err == nil {
		t.Error("an oversized definition was taken")
	}
	if _, err := s.Observe("files", slices.Repeat(page(read), maxTools+1)); err == nil {
		t.Error("an oversized page was taken")
	}
}

func TestListedBytesAreBounded(t *testing.T) {
	s := newStore(t)
	large := make([]listing, 17)
	text := strings.Repeat("x", maxDefinition)
	for i := range large {
		large[i] = listing{fmt.Sprint(i), definition{Text: text}}
	}
	for range 2 {
		if err := s.remember("files", large[:16]); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := s.observe("files", large[16:]); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCloneSavedOnWindows(t *testing.T) {
	clone := newStore(t)
	saved := "\uFEFF" + strings.ReplaceAll(string(must(os.ReadFile(withChange(t).pins.Path))), "\n", "\r\n")
	os.WriteFile(clone.pins.Path, []byte(saved), 0o644)
	list(t, clone, "[{read false} {write true}]", changed, write)
	if changes := must(clone.Changes()); len(changes) != 1 || changes[0].Old != "" {
		t.Errorf("changes: %v", changes)
	}
	if string(must(os.ReadFile(clone.pins.Path))) != saved {
		t.Error("pins.json was rewritten")
	}
	os.WriteFile(clone.pins.Path, []byte("{\n<<<<<<< HEAD\n"), 0o644)
	if ok, err := clone.Accepted("files", "write"); ok || err == nil || !strings.Contains(err.Error(), "merge conflict") {
		t.Errorf("got %v, %v", ok, err)
	}
}

func TestRacersPinOneFirstDefinition(t *testing.T) {
	s := newStore(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			must(s.another().Observe("files", page(fmt.Sprintf(`{"name":"read","n":%d}`, i), fmt.Sprintf(`{"name":"own%d"}`, i))))
		})
	}
	wg.Wait()
	if pins := must(s.pins.Read()).Servers["files"]; len(pins) != 9 || len(pins["read"]) != 1 {
		t.Errorf("pins: %v", pins)
	}
}

func BenchmarkAccepted(b *testing.B) {
	s := newStore(b)
	var tools []string
	for i := range 100 {
		tools = append(tools, fmt.Sprintf(`{"name":"tool%d"}`, i))
	}
	must(s.Observe("files", page(tools...)))
	for b.Loop() {
		must(s.Accepted("files", "tool7"))
	}
}

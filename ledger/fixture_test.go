package ledger

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
)

type fixture struct {
	testing.TB
	folders
	disk *faulty.Disk
}

func newFixture(t testing.TB) *fixture { return fixtureIn(t, t.TempDir()) }

func fixtureIn(t testing.TB, dir string) *fixture {
	return &fixture{t, folders{filepath.Join(dir, "project", ".grit"), filepath.Join(dir, "keys")}, new(faulty.Disk)}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err error, with string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), with) {
		f.Fatalf("got error %v, want one with %q", err, with)
	}
}

func (f *fixture) open() *Ledger {
	f.Helper()
	l, err := open(f.folders, f.disk)
	f.must(err)
	f.Cleanup(func() { l.Close() })
	return l
}

func (f *fixture) add(l *Ledger, r Record) ID {
	f.Helper()
	id, err := l.Append(&r)
	f.must(err)
	return id
}

func (f *fixture) call(l *Ledger, changes ...Change) ID {
	f.Helper()
	r := Record{Kind: KindCall, Agent: "default", Server: "files", Tool: "read", Decision: DecisionAllowed}
	if changes != nil {
		r.Tool, r.Mutates, r.Window = "write", true, "w"
	}
	id := f.add(l, r)
	f.add(l, Record{Kind: KindResult, Ref: id, Outcome: OK, Changes: changes})
	return id
}

// session makes n calls, of two records each, and signs them.
func (f *fixture) session(n int) {
	f.Helper()
	l := f.open()
	for range n {
		f.call(l)
	}
	f.must(l.Close())
}

// killed runs do with a writer that ends, as under SIGKILL, before it can sign.
func (f *fixture) killed(do func(*Ledger)) {
	l := f.open()
	l.signing.Lock()
	defer l.signing.Unlock()
	do(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.unsigned = true, false
	l.out.Close()
	l.lock.Close()
}

func (f *fixture) verify() *Report {
	f.Helper()
	report, err := Verify(f.grit, f.keys, Trust{})
	f.must(err)
	return report
}

func (f *fixture) broken(with string) {
	f.Helper()
	_, err := Verify(f.grit, f.keys, Trust{})
	f.fails(err, with)
}

func (f *fixture) find(id string) *Call {
	f.Helper()
	c, err := Find(f.grit, id)
	f.must(err)
	return c
}

func (f *fixture) calls() (all []*Call) {
	f.Helper()
	for c, err := range Calls(f.grit, 0) {
		f.must(err)
		all = append(all, c)
	}
	return all
}

func (f *fixture) segment(n int) string { return filepath.Join(f.audit(), segmentName(n)) }

func (f *fixture) read(path string) []byte {
	f.Helper()
	data, err := os.ReadFile(path)
	f.must(err)
	return data
}

func (f *fixture) write(path string, data []byte) {
	f.Helper()
	f.must(os.WriteFile(path, data, 0o600))
}

// edit rewrites the first segment's lines, which keep their endings.
func (f *fixture) edit(change func(lines [][]byte) [][]byte) {
	lines := bytes.SplitAfter(f.read(f.segment(1)), []byte("\n"))
	f.write(f.segment(1), bytes.Join(change(lines[:len(lines)-1]), nil))
}

func created(path string) Change { return Change{Path: path, Kind: "created"} }

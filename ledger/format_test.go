package ledger

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// goldenRecords are the first lines of testdata/v1, and use every field.
func goldenRecords() []Record {
	return []Record{
		{Kind: KindStart, Agent: "default", Server: "files", Policy: "5f2b", Command: []string{"server", "."}, Enforced: []string{"files"}, Lacking: []string{"network"}},
		{Kind: KindPolicy, Server: "files", Policy: "77c0"},
		{Kind: KindCall, Window: "w1", Agent: "default", Server: "files", Tool: "write_file", Decision: DecisionWouldDeny, Step: "path", Rule: "policy.toml:3",
			Reason: "outside the roots", Mutates: true, Class: "filesystem:write", AllowNetwork: true, Arguments: Cut([]byte(`{"path":"é.txt"}`)), Policy: "77c0"},
		{Kind: KindResult, Ref: 3, Outcome: Refused, Step: "scan", Result: Cut([]byte(`{"content":[]}`)), Duration: 1500 * time.Microsecond, Shared: true, RolledBack: true,
			Changes: []Change{created("é.txt"), {Path: "b", Kind: "deleted", Stray: true}}, NotCovered: []string{"fifo"}, Findings: []Finding{{"pii", "email"}}},
		{Kind: KindChanges, Ref: 3, Changes: []Change{{Path: "c", Kind: "modified", Stray: true}}},
		{Kind: KindRollback, Window: "w2", Undoes: 3},
		{Kind: KindEvent, Name: "pause", Detail: "by hand"},
	}
}

func TestGoldenChain(t *testing.T) {
	f := &fixture{t, folders{filepath.Join(t.TempDir(), ".grit"), t.TempDir()}, new(faulty.Disk)}
	f.must(os.CopyFS(f.audit(), os.DirFS("testdata/v1")))
	r, err := VerifyCopy(f.audit(), Trust{Keys: []string{string(f.read("testdata/v1.pub"))}})
	if f.must(err); r.Records != 9 || r.Torn != 1 || !slices.Equal(r.Unsigned, []Range{{1, 7}}) {
		t.Errorf("got %+v", r)
	}
	lines := bytes.Split(f.read(f.segment(1)), []byte("\n"))
	var end tip
	for i, want := range goldenRecords() {
		s, err := decode(lines[i])
		if f.must(err); !reflect.DeepEqual(s.Record, want) {
			t.Errorf("record %d reads as %+v", i+1, s.Record)
		}
		h := header{seq: end.seq + 1, kind: want.Kind, writer: s.Writer, ref: want.Ref, undo: end.undo, window: want.Window != ""}
		line := bodyOf(&want, want.Changes, s.Process).line(&h, s.Time, end.hash)
		if end.advance(&h, line); !bytes.Equal(line, lines[i]) {
			t.Errorf("record %d is now written as\n%s", i+1, line)
		}
	}
	f.session(1)
	if f.verify(); f.find("last").ID != 3 || f.find("6").Undoes != 3 || len(f.find("3").Changes) != 3 {
		t.Error("the calls are misread")
	}
}

// The quick parser reads each written line as the full one does, and takes no
// part of a line for a record.
func FuzzRecord(f *testing.F) {
	f.Add("tool", []byte(`{"a":1}`), uint16(3))
	f.Add(`","prev":"`, []byte("{\"v\":1,\"seq\":1,\xff\n"), uint16(150))
	f.Fuzz(func(t *testing.T, s string, raw []byte, n uint16) {
		r := Record{Window: s, Tool: s, Arguments: Cut(raw), Command: []string{s}, Changes: []Change{{s, s, true, true}}, Findings: []Finding{{s, s}}}
		h := header{seq: ID(n) + 1, ref: ID(n), late: ID(n / 2), kind: KindCall, writer: firstWriter}
		line := bodyOf(&r, r.Changes, lineage.Process{}).line(&h, time.Unix(int64(n), 0), digest{})
		quick, ok := parseOwnLayout(line)
		if full, err := parseAnyLayout(line); !ok || err != nil || !reflect.DeepEqual(quick, full) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%s: %+v, but %+v, %v", line, quick, full, err)
		}
		cut := 1 + int(n)%(len(line)-1)
		for _, part := range [][]byte{line[:cut], line[cut:]} {
			if h, err := parseHeader(part); h.seq != 0 || err != nil {
				t.Fatalf("%s is taken for a record", part)
			}
		}
	})
}

// No bytes make a reader panic or loop, or pass under a head that signed others.
func FuzzChain(f *testing.F) {
	segment, _ := os.ReadFile("testdata/v1/000001.jsonl")
	golden, _ := os.ReadFile("testdata/v1/head")
	f.Add(segment, golden)
	f.Add([]byte(`{"prev":"0","kind":"call","undo":1,"late":1,"window":"w","seq":1,"v":1}`), golden[:40])
	x := newFixture(f)
	x.must(os.MkdirAll(x.audit(), 0o700))
	f.Fuzz(func(t *testing.T, data, signed []byte) {
		if err := os.WriteFile(x.segment(1), data, 0o600); err != nil {
			t.Fatal(err)
		}
		for range Calls(x.grit, 0) {
		}
		Find(x.grit, "last")
		Find(x.grit, "3")
		h, err := parseHead(signed)
		if err != nil {
			return
		}
		plain := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		c, err := openChain(x.audit())
		if err != nil {
			t.Fatal(err)
		}
		defer c.close()
		if _, err := verify(c, []head{h}, Trust{}); err == nil && !bytes.HasPrefix(plain, bytes.TrimSpace(segment)) {
			t.Fatal("a changed chain verifies")
		}
	})
}

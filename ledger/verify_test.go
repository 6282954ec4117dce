package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// relink mends every prev, as anyone without the key can.
func relink(lines [][]byte) [][]byte {
	for i := 1; i < len(lines); i++ {
		copy(lines[i][len(lines[i])-67:], digest(sha256.Sum256(bytes.TrimSpace(lines[i-1]))).String())
	}
	return lines
}

func rename(line []byte) []byte { return bytes.Replace(line, []byte(`"v":1,`), []byte(`"v":1, `), 1) }

func TestDamageIsNamedAndNeverSealedOver(t *testing.T) {
	lines := func(change func([][]byte) [][]byte) func(*fixture) { return func(f *fixture) { f.edit(change) } }
	for name, tc := range map[string]struct {
		damage func(*fixture)
		want   string
	}{
		"last three lines deleted": {lines(func(l [][]byte) [][]byte { return l[:5] }), "record 6 is missing"},
		"first line deleted":       {lines(func(l [][]byte) [][]byte { return l[1:] }), "record 1 is missing"},
		"middle line deleted":      {lines(func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) }), "record 3 is missing"},
		"lines swapped":            {lines(func(l [][]byte) [][]byte { l[2], l[3] = l[3], l[2]; return l }), "record 3 is missing or out of place"},
		"line edited":              {lines(func(l [][]byte) [][]byte { l[2] = rename(l[2]); return l }), "record 3 was changed"},
		"last line edited":         {lines(func(l [][]byte) [][]byte { l[7] = rename(l[7]); return l }), "record 8 was changed"},
		"prev edited":              {lines(func(l [][]byte) [][]byte { l[2][len(l[2])-9] = 'x'; return l }), "record 3 was changed (000001.jsonl:3)"},
		"signed line torn":         {lines(func(l [][]byte) [][]byte { l[7] = l[7][:40]; return l }), "record 8 was changed or cut short"},
		"line inserted":            {lines(func(l [][]byte) [][]byte { return slices.Insert(l, 2, []byte("\n")) }), "record 3 was changed, or"},
		"rewritten":                {lines(func(l [][]byte) [][]byte { l[2] = rename(l[2]); return relink(l) }), "rewritten"},
		"byte order mark":          {lines(func(l [][]byte) [][]byte { return slices.Insert(l, 0, []byte("\uFEFF")) }), "byte order mark"},
		"endless line":             {lines(func(l [][]byte) [][]byte { return append(l, make([]byte, maxLine+1)) }), "line of over"},
		"head deleted":             {func(f *fixture) { os.Remove(f.head()) }, "head is missing"},
		"segment deleted":          {func(f *fixture) { os.Remove(f.segment(1)) }, "record 1 is missing"},
		"folder deleted":           {func(f *fixture) { os.RemoveAll(f.audit()) }, "it is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			live := f.open()
			f.session(3)
			f.call(live)
			f.must(live.sign())
			tc.damage(f)
			f.broken(tc.want)

			live.Append(&Record{Kind: KindEvent})
			live.sign()
			if l, err := open(f.folders, f.disk); err == nil {
				l.Append(&Record{Kind: KindEvent})
				l.Close()
			}
			f.broken("damaged")

			_, err := Restart(f.grit, f.keys)
			f.must(err)
			if id := f.call(live); id <= 9 {
				t.Errorf("id %d was used before", id)
			}
			f.must(live.Close())
			if r := f.verify(); !r.Restarted || r.Records != 3 || r.Unsigned != nil {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestTheSecondHeadCatchesAnOlderCopyPutBack(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	backup := filepath.Join(t.TempDir(), "backup")
	f.must(os.CopyFS(backup, os.DirFS(f.grit)))
	f.session(1)
	f.must(os.RemoveAll(f.grit))
	f.must(os.Rename(backup, f.grit))
	f.broken("record 3 is missing")
	_, err := Open(f.grit, f.keys)
	f.fails(err, "record 4 is missing")
}

func TestProjectsCanBeCopiedAndMoved(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	twin := &fixture{t, folders{filepath.Join(t.TempDir(), ".grit"), f.keys}, f.disk}
	f.must(os.CopyFS(twin.grit, os.DirFS(f.grit)))
	twin.session(2)
	f.session(1)
	twin.verify()

	f.must(os.Rename(f.grit, f.grit+"2"))
	if f.grit += "2"; !f.verify().Witnessed {
		t.Error("the second head did not follow the move")
	}
}

func TestAWriterOutlivesGitClean(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	f.call(l)
	f.must(os.RemoveAll(f.grit))
	id := f.add(l, Record{Kind: KindCall})
	if c := f.find(id.String()); c.Outcome != Running {
		t.Errorf("got %s", c.Outcome)
	}
	f.must(l.Close())
	f.verify()
}

func TestKeysAndEarlierHeads(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	first, _ := PublicKey(f.keys)
	early := f.read(f.head())
	f.keys += "-elsewhere"
	f.session(1)
	second, _ := PublicKey(f.keys)
	if r := f.verify(); r.OwnKey || !slices.Equal(r.Signers, []string{second, first}) {
		t.Errorf("the earlier signer is hidden: %+v", r)
	}
	stranger := newFixture(t)
	stranger.session(1)
	for _, tc := range []struct {
		trust Trust
		want  string
	}{
		{Trust{Keys: []string{first + "\r\n", second}, Head: early}, ""},
		{Trust{Keys: []string{first}}, second},
		{Trust{Keys: []string{second}}, first},
		{Trust{Keys: []string{""}}, "not a public audit key"},
		{Trust{Head: []byte{}}, "not a signed head"},
		{Trust{Head: f.read(stranger.head())}, "belongs to chain"},
	} {
		if _, err := VerifyCopy(f.audit(), tc.trust); tc.want == "" {
			f.must(err)
		} else {
			f.fails(err, tc.want)
		}
	}
	late := f.read(f.head())
	f.edit(func(l [][]byte) [][]byte { return l[:2] })
	f.write(f.head(), early)
	_, err := VerifyCopy(f.audit(), Trust{Head: late})
	f.fails(err, "record 3 is missing")
}

func TestExport(t *testing.T) {
	f := newFixture(t)
	out := filepath.Join(t.TempDir(), "out")
	if err := Export(f.grit, f.keys, out); !errors.Is(err, ErrNoChain) {
		t.Fatalf("got %v", err)
	}
	live := f.open()
	live.full = 500
	for i := range 2 {
		f.call(live)
		f.call(live)
		f.must(Export(f.grit, f.keys, out))
		r, err := VerifyCopy(out, Trust{})
		if f.must(err); r.Signed != ID(4+4*i) || r.Unsigned != nil {
			t.Errorf("got %+v", r)
		}
	}
	other := newFixture(t)
	other.session(1)
	f.fails(Export(f.grit, f.keys, f.audit()), "own audit folder")
	f.fails(Export(other.grit, other.keys, out), "not one of this chain's")

	// As git's autocrlf, or an editor that drops the last line ending, leaves it.
	names, _ := filepath.Glob(filepath.Join(out, "*"))
	for _, name := range names {
		f.write(name, bytes.ReplaceAll(bytes.TrimSpace(f.read(name)), []byte("\n"), []byte("\r\n")))
	}
	_, err := VerifyCopy(out, Trust{})
	f.must(err)
	os.Remove(filepath.Join(out, "head"))
	f.fails(Export(other.grit, other.keys, out), "not in this chain")
}

func TestNewerFormatsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	f.edit(func(l [][]byte) [][]byte { return append(l, []byte(`{"v":2,"seq":"three"}`+"\n")) })
	f.broken("newer version")
	_, err := Open(f.grit, f.keys)
	f.fails(err, "newer version")
	_, err = Find(f.grit, "1")
	f.fails(err, "newer version")

	f = newFixture(t)
	f.session(1)
	f.write(f.head(), bytes.Replace(f.read(f.head()), []byte("head v1"), []byte("head v2"), 1))
	f.broken("newer version")
	f.write(keyPath(f.keys), bytes.Replace(f.read(keyPath(f.keys)), []byte("key-v1"), []byte("key-v2"), 1))
	_, err = PublicKey(f.keys)
	f.fails(err, "newer version")
}

// eventful returns a signed chain with several segments, a tear and a takeover.
func eventful(t testing.TB) (f *fixture, files []string) {
	f = newFixture(t)
	f.killed(func(l *Ledger) {
		l.full = 300
		f.call(l, created("a"))
		f.add(l, Record{Kind: KindEvent, Name: "pause"})
		l.out.WriteString(`{"v":1,"seq":4,"ti`)
	})
	f.session(1)
	files, _ = filepath.Glob(filepath.Join(f.audit(), "*.jsonl"))
	if r := f.verify(); len(files) < 2 || r.Torn != 1 || len(r.Unsigned) != 1 {
		t.Fatalf("%d segments, %+v", len(files), r)
	}
	return f, append(files, f.head())
}

func passesWith(f *fixture, path string, at int, flip byte) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	f.must(err)
	defer file.Close()
	var was [1]byte
	file.ReadAt(was[:], int64(at))
	file.WriteAt([]byte{was[0] ^ flip}, int64(at))
	defer file.WriteAt(was[:], int64(at))
	_, err = VerifyCopy(f.audit(), Trust{})
	return err == nil
}

func TestChangingAnyByteFails(t *testing.T) {
	f, files := eventful(t)
	for _, path := range files {
		for at := range f.read(path) {
			for _, flip := range []byte{0x01, 0x20} {
				if passesWith(f, path, at, flip) {
					t.Errorf("%s verifies with byte %d ^ %#x", path, at, flip)
				}
			}
		}
	}
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.SampledFrom(files).Draw(t, "file")
		if passesWith(f, path, rapid.IntRange(0, len(f.read(path))-1).Draw(t, "at"), rapid.ByteMin(1).Draw(t, "flip")) {
			t.Fatal("it verifies")
		}
	})
}

func TestPrevIsThePlainHashOfTheLineBefore(t *testing.T) {
	f, files := eventful(t)
	want := strings.Repeat("0", 64)
	for _, path := range files[:len(files)-1] {
		for line := range bytes.Lines(f.read(path)) {
			if s, err := decode(line); err == nil && s.Prev != want {
				t.Errorf("record %d has prev %s, want %s", s.Seq, s.Prev, want)
			}
			want = fmt.Sprintf("%x", sha256.Sum256(line[:len(line)-1]))
		}
	}
}

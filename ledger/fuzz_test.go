package ledger

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/note"

	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// No file counts as an interim head unless it says what the key signed.
func FuzzInterim(f *testing.F) {
	// The key is fixed, since the process that makes the seeds is not the one that tries them.
	private, public, _ := note.GenerateKey(rand.NewChaCha8([32]byte{}), "grit")
	signer, err := note.NewSigner(private)
	if err != nil {
		f.Fatal(err)
	}
	last := head{chain: strings.Repeat("c", 32), seq: 4, key: public}
	want := head{chain: last.chain, seq: 7, hash: digest{1}, key: public, path: filepath.Join(f.TempDir(), "interim")}
	interim, _ := note.Sign(&note.Note{Text: want.text(interimFormat)}, signer)
	lasting, _ := note.Sign(&note.Note{Text: head{chain: last.chain, seq: 9, key: public}.text(headFormat)}, signer)
	f.Add(append(interim, bootKey+lineage.Boot()+"  \n"...))
	f.Add(bytes.ReplaceAll(append(interim, bootKey+"earlier\n"...), []byte("\n"), []byte("\r\n")))
	f.Add(lasting)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(want.path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		heads := readInterims(last, "", want.path)
		if len(heads) == 0 && bytes.HasPrefix(data, []byte(string(interim)+bootKey)) {
			t.Fatalf("%q was passed over", data)
		}
		for _, h := range heads {
			if !h.optional && !bytes.Contains(data, []byte(lineage.Boot())) {
				t.Fatalf("%q binds, though it is of another boot", data)
			}
			h.optional, h.note = false, ""
			if h != want {
				t.Fatalf("%q is read as %+v", data, h)
			}
		}
	})
}

// The fields about clients, people and git read back as they were written.
func FuzzFields(f *testing.F) {
	f.Add(`","prev":"`, uint16(3))
	f.Add("é\r\n\u2028", uint16(0))
	f.Fuzz(func(t *testing.T, s string, n uint16) {
		id := ID(n)
		r := Record{
			Kind: KindRollback, Client: s, Conversation: s, Summary: s, User: s, Host: s, Approver: s, GitHead: s, GitBranch: s,
			Prompt: id, Approval: id, Finishes: id, UndoesAll: []ID{id, 1}, Partial: true, Refs: []RefMove{{s, s, s}},
		}
		line := plainBody(r).line(&header{seq: id + 1, kind: r.Kind, writer: firstWriter}, time.Unix(0, 0), digest{})
		got, err := decode(line)
		exact := len(s) <= maxItem && utf8.ValidString(s)
		if err != nil || bytes.ContainsAny(line, "\r\n") || exact && !reflect.DeepEqual(got.Record, r) {
			t.Fatalf("%s reads as %+v: %v", line, got, err)
		}
	})
}

package ledger

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

const headFormat = "grit audit head v%d\nchain %s\nseq %d\nhash %x\nkey %s\n"

type head struct {
	chain string
	seq   ID
	hash  digest
	key   string
	path  string // where it was read
}

func newChainID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func isChainID(s string) bool { return len(s) == 32 && strings.Trim(s, "0123456789abcdef") == "" }

func (h head) text() string { return fmt.Sprintf(headFormat, 1, h.chain, h.seq, h.hash[:], h.key) }

func (h head) write(d durable.Disk, k key, paths ...string) error {
	h.key = k.public
	signed, err := note.Sign(&note.Note{Text: h.text()}, k.signer)
	for _, path := range paths {
		if err == nil {
			err = durable.Replace(d, path, signed)
		}
	}
	return err
}

// parseHead checks a head against the key that it names. Whose key that is
// is for the caller to judge.
func parseHead(data []byte) (h head, err error) {
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	data = append(bytes.TrimRight(data, "\n"), '\n')
	var version int
	var hash []byte
	_, err = fmt.Sscanf(string(data), headFormat, &version, &h.chain, &h.seq, &hash, &h.key)
	if version > 1 {
		return head{}, errNewer
	}
	copy(h.hash[:], hash)
	verifier, keyErr := note.NewVerifier(h.key)
	if err != nil || keyErr != nil || !isChainID(h.chain) || h.seq >= maxSeq {
		return head{}, errors.New("is not a signed head")
	}
	n, err := note.Open(data, note.VerifierList(verifier))
	if err == nil {
		// Base64 has spare bits, which the note package lets vary.
		_, err = base64.StdEncoding.Strict().DecodeString(n.Sigs[0].Base64)
	}
	if err != nil || n.Text != h.text() {
		return head{}, errors.New("has a bad signature")
	}
	return h, nil
}

func readSmall(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 4096))
}

func readHead(path string) (head, error) {
	data, err := readSmall(path)
	if err != nil {
		return head{}, err
	}
	h, err := parseHead(data)
	if err != nil && err != errNewer {
		err = damaged(fmt.Errorf("%s %w", path, err))
	}
	h.path = path
	return h, err
}

// folders says where a project's chain and the evidence about it are.
type folders struct{ grit, keys string }

func (f folders) audit() string  { return filepath.Join(f.grit, "audit") }
func (f folders) head() string   { return filepath.Join(f.audit(), "head") }
func (f folders) marker() string { return filepath.Join(f.grit, "state", "chain") }

// marked returns the id of the chain that the project is known to have, or "".
func (f folders) marked() string {
	data, _ := readSmall(f.marker()) // without it, the head speaks for itself
	if id := strings.TrimSpace(string(data)); isChainID(id) {
		return id
	}
	return ""
}

// copyPath names a head's second copy by the project's path and inode. A copy
// counts if either matches: it follows a project that is moved, or put back
// from a backup, and leaves a duplicate free to go its own way.
func (f folders) copyPath(chain string) (string, error) {
	var st unix.Stat_t
	dir, err := filepath.Abs(f.grit)
	if err == nil {
		err = unix.Stat(dir, &st)
	}
	place := sha256.Sum256([]byte(dir))
	return filepath.Join(f.keys, "heads", chain, fmt.Sprintf("%x-%d", place[:8], st.Ino)), err
}

func (f folders) copies(chain string) ([]head, error) {
	own, err := f.copyPath(chain)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(own)
	place, inode, _ := strings.Cut(filepath.Base(own), "-")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var heads []head
	for _, e := range entries {
		if p, i, _ := strings.Cut(e.Name(), "-"); e.Name()[0] != '.' && (p == place || i == inode) {
			h, err := readHead(filepath.Join(dir, e.Name()))
			if err != nil {
				return nil, err
			}
			heads = append(heads, h)
		}
	}
	return heads, nil
}

// heads returns the project's head, then its copies. Read them before opening
// the chain, which by then holds all that they cover.
func (f folders) heads() ([]head, error) {
	marked := f.marked()
	h, err := readHead(f.head())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingHead(f.audit(), marked != "")
	}
	if err != nil {
		return nil, err
	}
	if marked != "" && marked != h.chain {
		return nil, damaged(fmt.Errorf("%s holds chain %s, but this project's is %s", f.audit(), h.chain, marked))
	}
	copies, err := f.copies(h.chain)
	return append([]head{h}, copies...), err
}

// missingHead tells a chain that was lost from one that was never begun.
func missingHead(dir string, known bool) error {
	c, err := openChain(dir)
	switch {
	case err != nil:
		return err
	case len(c.segments) > 0:
		return damaged(fmt.Errorf("%s is missing", filepath.Join(dir, "head")))
	case known:
		return damaged(fmt.Errorf("this project had one, but it is missing from %s", dir))
	}
	return fmt.Errorf("%w in %s", ErrNoChain, dir)
}

// holds checks that the chain has each head's record, and returns the newest.
func (c *chain) holds(heads []head) (newest entry, err error) {
	for _, h := range heads {
		if h.seq == 0 {
			continue
		}
		e, err := c.seek(h.seq)
		if err != nil {
			return entry{}, err
		}
		if e.seq != h.seq || sha256.Sum256(e.text) != h.hash {
			return entry{}, damaged(fmt.Errorf("record %d is missing or was changed (known from %s)", h.seq, h.path))
		}
		if e.seq > newest.seq {
			newest = e
		}
	}
	return newest, nil
}

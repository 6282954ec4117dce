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
	note  string // as it was signed
	path  string // where it was read
	// An optional head is an interim one whose records may rightly be gone.
	optional bool
}

func newChainID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func isChainID(s string) bool { return len(s) == 32 && strings.Trim(s, "0123456789abcdef") == "" }

func (h head) text(format string) string {
	return fmt.Sprintf(format, 1, h.chain, h.seq, h.hash[:], h.key)
}

func (h head) write(d durable.Disk, k key, paths ...string) error {
	h.key = k.public
	signed, err := note.Sign(&note.Note{Text: h.text(headFormat)}, k.signer)
	for _, path := range paths {
		if err == nil {
			err = durable.Replace(d, path, signed)
		}
	}
	return err
}

// A headParser remembers the last good head. Its copy most often has the same
// bytes, and a signature takes longer to check than both take to read.
type headParser struct {
	data []byte
	head head
}

func (p *headParser) parse(data []byte, format string) (head, error) {
	if p.data != nil && bytes.Equal(data, p.data) {
		return p.head, nil
	}
	h, err := parseNote(data, format)
	if err == nil {
		p.data, p.head = data, h
	}
	return h, err
}

// parseHead reads a head that was kept elsewhere. It may be an interim one, which [Since] gives out.
func parseHead(data []byte) (head, error) {
	if bytes.Contains(data, []byte(interimTitle)) {
		return parseNote(data, interimFormat)
	}
	return parseNote(data, headFormat)
}

// parseNote checks a head against the key that it names. Whose key that is
// is for the caller to judge.
func parseNote(data []byte, format string) (h head, err error) {
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	data = append(bytes.TrimRight(data, "\n"), '\n')
	var version int
	var hash []byte
	_, err = fmt.Sscanf(string(data), format, &version, &h.chain, &h.seq, &hash, &h.key)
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
	if err != nil || n.Text != h.text(format) {
		return head{}, errors.New("has a bad signature")
	}
	h.note = string(data)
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

func readHead(path string) (head, error) { return new(headParser).read(path) }

func (p *headParser) read(path string) (head, error) {
	data, err := readSmall(path)
	if err != nil {
		return head{}, err
	}
	h, err := p.parse(data, headFormat)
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

// copyName names a head's second copy by the project's path and inode. A copy
// counts if either matches: it follows a project that is moved, or put back
// from a backup, and leaves a duplicate free to go its own way.
func (f folders) copyName() (string, error) {
	var st unix.Stat_t
	place, err := f.place()
	if err == nil {
		err = unix.Stat(f.grit, &st)
	}
	return fmt.Sprintf("%s-%d", place, st.Ino), err
}

func (f folders) place() (string, error) {
	dir, err := filepath.Abs(f.grit)
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:8]), err
}

func (f folders) copyFolder(chain string) string { return filepath.Join(f.keys, "heads", chain) }

func (f folders) copyPath(chain string) (string, error) {
	name, err := f.copyName()
	return filepath.Join(f.copyFolder(chain), name), err
}

// ownCopies returns the files in dir that count for this project.
func (f folders) ownCopies(dir string) (paths []string, _ error) {
	own, err := f.copyName()
	if err != nil {
		return nil, err
	}
	place, inode, _ := strings.Cut(own, "-")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if p, i, _ := strings.Cut(e.Name(), "-"); e.Name()[0] != '.' && (p == place || i == inode) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths, nil
}

func (f folders) copies(chain string, parser *headParser) ([]head, error) {
	paths, err := f.ownCopies(f.copyFolder(chain))
	if err != nil {
		return nil, err
	}
	var heads []head
	for _, path := range paths {
		h, err := parser.read(path)
		if err != nil {
			return nil, err
		}
		heads = append(heads, h)
	}
	return heads, nil
}

// heads returns the project's head, then its copies. Read them before opening
// the chain, which by then holds all that they cover.
func (f folders) heads() ([]head, error) {
	marked := f.marked()
	parser := new(headParser)
	h, err := parser.read(f.head())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingHead(f.audit(), marked != "")
	}
	if err != nil {
		return nil, err
	}
	if marked != "" && marked != h.chain {
		return nil, damaged(fmt.Errorf("%s holds chain %s, but this project's is %s", f.audit(), h.chain, marked))
	}
	copies, err := f.copies(h.chain, parser)
	return append([]head{h}, copies...), err
}

// missingHead tells a chain that was lost from one that was never begun.
func missingHead(dir string, known bool) error {
	c, err := openChain(dir)
	if err != nil {
		return err
	}
	c.close()
	switch {
	case len(c.segments) > 0:
		return damaged(fmt.Errorf("%s is missing", filepath.Join(dir, "head")))
	case known:
		return damaged(fmt.Errorf("this project had one, but it is missing from %s", dir))
	}
	return fmt.Errorf("%w in %s", ErrNoChain, dir)
}

// holds checks that the chain has each head's record, and returns the newest.
func (c *chain) holds(heads []head) (newest entry, err error) {
	var checked head
	for _, h := range heads {
		if h.seq == 0 || h.seq == checked.seq && h.hash == checked.hash {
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
		checked = h
	}
	return newest, nil
}

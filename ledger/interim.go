package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A head costs three syncs, which is more than the rest of a process that lives
// for one record. Such a process signs an interim head, and syncs nothing. A
// power cut can then take records that it covers, so it binds the chain only
// until the system starts again. After that it counts if the chain holds it.

const (
	interimTitle  = "grit audit interim head"
	interimFormat = interimTitle + " v%d\nchain %s\nseq %d\nhash %x\nkey %s\n"
	// The boot follows the note. It needs no signature, since only the copy in the key folder binds.
	bootKey = "\nboot "
	// interimSize is fixed, so that one write replaces the file in place. A rename would flush it.
	interimSize = 512
	// maxInterim is how many records may lie past the head before a quick close renews that too.
	maxInterim = 200
)

func (f folders) interim() string { return filepath.Join(f.audit(), "interim") }

func (f folders) interimCopies(chain string) string {
	return filepath.Join(f.copyFolder(chain), "interim")
}

// CloseQuickly is Close for a process that lives for a record or two. It signs
// them without waiting for the disk, so a power cut in the next half minute or
// so can lose those that AppendSync did not write.
func (l *Ledger) CloseQuickly() error {
	_ = l.signInterim() // Close then signs, and reports what is wrong
	return l.Close()
}

func (l *Ledger) signInterim() error {
	l.signing.Lock()
	defer l.signing.Unlock()
	// Under the chain's lock, an interim head can only move forward.
	return l.atEnd(func() error {
		if !l.unsigned || l.signed.key != l.key.public || l.tip.seq > l.signed.seq+maxInterim {
			return nil
		}
		err := l.writeInterim(head{chain: l.chain, seq: l.tip.seq, hash: l.tip.hash, key: l.key.public})
		l.unsigned = err != nil
		return err
	})
}

func (l *Ledger) writeInterim(h head) error {
	signed, err := note.Sign(&note.Note{Text: h.text(interimFormat)}, l.key.signer)
	if err != nil {
		return err
	}
	name, err := l.copyName()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.interimCopies(h.chain), 0o700); err != nil {
		return err
	}
	data := fmt.Appendf(nil, "%-*s\n", interimSize-1, string(signed)+bootKey+lineage.Boot())
	for _, path := range []string{l.interim(), filepath.Join(l.interimCopies(h.chain), name)} {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		_, err = l.disk.Write(f, data)
		err = errors.Join(err, f.Close())
		if err != nil {
			return err
		}
	}
	return nil
}

// interimHeads returns the project's interim heads that lie past signed, and have its key.
func (f folders) interimHeads(signed head) []head {
	copies, _ := f.ownCopies(f.interimCopies(signed.chain)) // without them, records show as unsigned
	return readInterims(signed, f.interim(), copies...)
}

// readInterims passes over a file that it cannot use, which a power cut may have torn.
func readInterims(signed head, own string, copies ...string) (heads []head) {
	var parser headParser
	for _, path := range append(copies, own) {
		data, _ := readSmall(path)
		data, boot, _ := bytes.Cut(data, []byte(bootKey))
		h, err := parser.parse(data, interimFormat)
		if err != nil || h.chain != signed.chain || h.key != signed.key || h.seq <= signed.seq {
			continue
		}
		boot = bytes.TrimSpace(boot)
		// The project's own may be ahead of the records, if the folder was copied while in use.
		h.path, h.optional = path, path == own || len(boot) == 0 || string(boot) != lineage.Boot()
		heads = append(heads, h)
	}
	return heads
}

// binding leaves out the optional heads that the chain does not hold.
func (c *chain) binding(heads []head) (kept []head) {
	for _, h := range heads {
		if h.optional {
			if _, err := c.holds([]head{h}); err != nil {
				continue
			}
		}
		kept = append(kept, h)
	}
	return kept
}

// withOwnInterim returns the heads of a chain that has no copies of them in the key folder.
func withOwnInterim(dir string, signed head) []head {
	return append([]head{signed}, readInterims(signed, filepath.Join(dir, "interim"))...)
}

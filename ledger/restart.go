package ledger

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/grit-mcp/grit/internal/base/durable"
)

const asidePrefix = "audit-"

// Restart moves a project's chain to a new folder beside it, which it returns
// ("" if nothing was left to move), and starts a chain whose first record says
// so. Open Ledgers go on in the new chain. After a crash, call it again.
func Restart(gritDir, keyDir string) (aside string, err error) {
	return restart(folders{gritDir, keyDir}, durable.OS{})
}

func restart(f folders, d durable.Disk) (aside string, err error) {
	reason := "the chain was sound"
	switch _, err := Verify(f.grit, f.keys, Trust{}); {
	case errors.Is(err, ErrNoChain) && len(f.source().setAside()) == 0:
		return "", err
	case err != nil:
		reason = err.Error()
	}
	k, err := needKey(d, f.keys)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(f.audit(), 0o700); err != nil {
		return "", err
	}
	lock, err := lockFolder(f.audit(), headByte, os.O_CREATE)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := lock.lock(appendByte); err != nil {
		return "", err
	}

	first := header{kind: kindRestart, seq: f.highestSeq() + 1, writer: firstWriter}
	aside, err = f.moveAside(d)
	if err != nil {
		return aside, err
	}
	detail := "the earlier chain was lost"
	if aside != "" {
		detail = "the earlier chain was set aside in " + filepath.Base(aside)
	}
	text := plainBody(Record{Detail: detail, Reason: reason}).line(&first, time.Now(), digest{})
	h := head{chain: newChainID(), seq: first.seq, hash: sha256.Sum256(text)}
	if err := durable.Replace(d, filepath.Join(f.audit(), segmentName(1)), append(text, '\n')); err != nil {
		return aside, err
	}
	if err := f.writeHeads(d, k, h); err != nil {
		return aside, err
	}
	return aside, f.mark(d, h.chain)
}

// highestSeq gathers what evidence is left of the ids in use. Any of it may be
// damaged, so errors only mean that there is less.
func (f folders) highestSeq() (highest ID) {
	heads, _ := f.copies(f.marked(), new(headParser))
	for _, dir := range append(f.source().setAside(), f.audit()) {
		if h, err := readHead(filepath.Join(dir, "head")); err == nil {
			copies, _ := f.copies(h.chain, new(headParser))
			heads = append(append(heads, h), copies...)
		}
		c, err := openChain(dir)
		if err != nil {
			continue
		}
		for e, err := range c.records(0) {
			if err == nil && e.seq < maxSeq/2 { // a forged seq must not use up the rest
				highest = max(highest, e.seq)
			}
		}
		c.close()
	}
	for _, h := range heads {
		heads = append(heads, f.interimHeads(h)...)
	}
	for _, h := range heads {
		if h.seq < maxSeq/2 {
			highest = max(highest, h.seq)
		}
	}
	return highest
}

// moveAside moves all but the lock file, on which other processes may be waiting.
func (f folders) moveAside(d durable.Disk) (aside string, err error) {
	entries, err := os.ReadDir(f.audit())
	if err != nil || len(entries) < 2 {
		return "", err
	}
	aside, err = os.MkdirTemp(f.grit, asidePrefix+time.Now().UTC().Format("20060102T150405Z-"))
	if err != nil {
		return "", err
	}
	for _, e := range entries {
		if e.Name() != "lock" {
			if err := os.Rename(filepath.Join(f.audit(), e.Name()), filepath.Join(aside, e.Name())); err != nil {
				return aside, err
			}
		}
	}
	return aside, durable.SyncFolders(d, aside, f.grit)
}

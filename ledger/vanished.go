package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// vanishedName marks the restart record of a chain that found its forerunner gone.
const vanishedName = "vanished"

// vanished looks in the key folder for the head of a chain that was last seen
// at this project's path, other than the one given. It returns the zero head if
// there is none, and otherwise also when that was signed.
func (f folders) vanished(current string) (last head, signed time.Time) {
	place, _ := f.place()                                   // without it, nothing matches
	chains, _ := os.ReadDir(filepath.Join(f.keys, "heads")) // a new key folder knows of none
	for _, chain := range chains {
		if chain.Name() == current {
			continue
		}
		path, at := lastSeenAt(f.copyFolder(chain.Name()), place)
		if path == "" || at.Before(signed) {
			continue
		}
		h, err := readHead(path)
		if err != nil {
			continue
		}
		copies, _ := filepath.Glob(filepath.Join(f.interimCopies(h.chain), place+"-*"))
		for _, interim := range readInterims(h, "", copies...) {
			h.seq = max(h.seq, interim.seq)
		}
		if h.seq != 0 && h.seq < maxSeq/2 {
			last, signed = h, at
		}
	}
	return last, signed
}

// lastSeenAt returns the newest of a chain's heads from one place. It returns
// none if that folder was since seen elsewhere, for then the project has moved.
func lastSeenAt(dir, place string) (path string, at time.Time) {
	entries, _ := os.ReadDir(dir)
	var inode string
	moved := map[string]time.Time{}
	for _, e := range entries {
		p, i, _ := strings.Cut(e.Name(), "-")
		info, err := e.Info()
		switch {
		case err != nil:
		case p != place:
			moved[i] = info.ModTime()
		case info.ModTime().After(at):
			path, at, inode = filepath.Join(dir, e.Name()), info.ModTime(), i
		}
	}
	if !moved[inode].Before(at) {
		return "", time.Time{}
	}
	return path, at
}

func describeVanished(last head, signed time.Time) string {
	return fmt.Sprintf("chain %s had reached record %d on %s, and is gone", last.chain, last.seq, signed.UTC().Format(time.RFC3339))
}

// recordVanished begins an empty chain with a record of the one that was here before, if one was.
// Its ids go on from that chain's, so that an id in an old message names no other call.
func (l *Ledger) recordVanished() error {
	if l.tip.seq != 0 {
		return nil
	}
	last, signed := l.vanished(l.chain)
	if last.seq == 0 {
		return nil
	}
	l.tip.seq = last.seq
	err := l.write(&header{kind: kindRestart}, plainBody(Record{Name: vanishedName, Detail: "the earlier chain was lost", Reason: describeVanished(last, signed)}))
	if err != nil {
		l.tip.seq = 0
	}
	return err
}

// noChain adds to ErrNoChain what is known of one that was here.
func (f folders) noChain(err error) error {
	last, signed := f.vanished("")
	if last.seq == 0 {
		return err
	}
	return &VanishedError{describeVanished(last, signed), err}
}

// A VanishedError is an [ErrNoChain] for a project that is known to have had one.
type VanishedError struct {
	What string // as in [Report].Vanished
	err  error
}

func (e *VanishedError) Error() string { return e.err.Error() + ": " + e.What }
func (e *VanishedError) Unwrap() error { return e.err }

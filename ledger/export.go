package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

// Export copies a project's segments to dir, with a fresh head that covers them
// all. It replaces an earlier export of the same chain, and nothing else.
func Export(gritDir, keyDir, dir string) error {
	return export(folders{gritDir, keyDir}, durable.OS{}, dir)
}

func export(f folders, d durable.Disk, dir string) (err error) {
	if _, err := Summarise(f.grit, f.keys); err != nil {
		return err
	}
	l, err := open(f, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	var r *reader
	var h head
	var file *os.File
	err = l.atEnd(func() (err error) {
		h, file = head{chain: l.chain, seq: l.tip.seq, hash: l.tip.hash}, l.out.File
		r, err = f.source().in(l.audit())
		return err
	})
	if err != nil {
		return err
	}
	defer r.close()
	if err := l.syncSegment(file); err != nil {
		return err
	}
	if err := checkTarget(r.chain, dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, s := range r.segments {
		if err := s.copyTo(d, dir); err != nil {
			return err
		}
	}
	return h.write(l.disk, l.key, filepath.Join(dir, "head"))
}

// checkTarget refuses a folder with anything that the export would destroy.
func checkTarget(c *chain, dir string) error {
	refuse := func(why string) error {
		return hint.With(fmt.Errorf("cannot export to %s: %s", dir, why), "give a new or empty folder")
	}
	if _, err := os.Lstat(filepath.Join(dir, "lock")); err == nil {
		return refuse("it looks like a project's own audit folder")
	}
	old, err := openChain(dir)
	if err != nil {
		return err
	}
	defer old.close()
	if _, err := os.Lstat(filepath.Join(dir, "head")); err == nil {
		h, err := readHead(filepath.Join(dir, "head"))
		if err == nil {
			_, err = c.holds([]head{h})
		}
		if err != nil {
			return refuse("its head is not one of this chain's")
		}
	}
	// An export that was cut short has segments and no head.
	theirs, err := old.last()
	if err != nil || old.size() == 0 {
		return err
	}
	if ours, err := c.seek(theirs.seq); err != nil || theirs.seq == 0 || string(ours.text) != string(theirs.text) {
		return refuse("it holds records that are not in this chain")
	}
	return nil
}

func (s segment) copyTo(d durable.Disk, dir string) error {
	return durable.File{Path: filepath.Join(dir, segmentName(s.number)), Disk: d}.ReplaceWith(func(out *os.File) error {
		_, err := io.CopyN(out, s.file, s.end-s.start)
		return err
	})
}

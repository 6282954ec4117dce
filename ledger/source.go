package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/backup"
)

// A Source is where a chain is read. Its methods block no writer, and do not verify.
type Source struct {
	Dir string // a project's .grit/, or an export
	// KeyDir is optional. With it, a reader is not misled by a guarded call that
	// is deleting Dir: what is missing is put back first, from the call's backup.
	KeyDir string
}

func (f folders) source() Source { return Source{f.grit, f.keys} }

// steady runs look, which may run more than once, at a time when Dir is whole.
func (s Source) steady(look func() error) error {
	if s.KeyDir == "" {
		return look()
	}
	return backup.Of(s.Dir, s.KeyDir).Steady(look)
}

// open returns the reader that try opens while Dir is whole.
func (s Source) open(try func() (*reader, error)) (r *reader, _ error) {
	err := s.steady(func() (err error) {
		r.close()
		r, err = try()
		return err
	})
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// current opens the project's chain, or the export.
func (s Source) current() (*reader, error) {
	return s.open(func() (*reader, error) {
		if _, err := os.Lstat(filepath.Join(s.Dir, segmentName(1))); err == nil {
			return openReader(s.Dir)
		}
		return openReader(folders{grit: s.Dir}.audit())
	})
}

// in opens the chain in one of Dir's folders.
func (s Source) in(dir string) (*reader, error) {
	return s.open(func() (*reader, error) { return openReader(dir) })
}

// setAside returns the folders of earlier chains, newest first.
func (s Source) setAside() (dirs []string) {
	var entries []os.DirEntry
	// Reading the current chain reports any fault.
	_ = s.steady(func() (err error) {
		entries, err = os.ReadDir(s.Dir)
		return err
	})
	for _, e := range slices.Backward(entries) {
		if e.IsDir() && strings.HasPrefix(e.Name(), asidePrefix) {
			dirs = append(dirs, filepath.Join(s.Dir, e.Name()))
		}
	}
	return dirs
}

// signedChain opens the project's chain, and returns its head, then the copies
// of that, and then the interim heads. It fails with ErrNoChain if there is none.
func (f folders) signedChain() (r *reader, heads, interim []head, err error) {
	r, err = f.source().open(func() (_ *reader, err error) {
		heads, err = f.heads()
		if err != nil {
			return nil, err
		}
		interim = f.interimHeads(heads[0])
		return openReader(f.audit())
	})
	return r, heads, interim, err
}

// A reader merges calls.
type reader struct {
	*chain
	lock *lockFile
}

func openReader(dir string) (*reader, error) {
	c, err := openChain(dir)
	if err != nil {
		return nil, err
	}
	lock, _ := openLock(dir, os.O_RDONLY) // without it, no writer is alive
	return &reader{c, lock}, nil
}

func (r *reader) close() {
	if r == nil {
		return
	}
	r.chain.close()
	if r.lock != nil {
		_ = r.lock.Close() // only read
	}
}

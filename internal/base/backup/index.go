package backup

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/hint"
)

const lockWait = 30 * time.Second

// An index is the file beside a backup that lists its calls. It is also the lock.
type index struct {
	Version int    `json:"version"`
	Calls   []Call `json:"calls"`
	Copied  bool   `json:"copied"` // the files are copies, and the store is not among them
	Lost    bool   `json:"lost"`   // the ledger has had to be put back
	// Revision changes with the links, so that a process knows when to list them again.
	Revision string `json:"revision"`

	changed  bool // the links have changed under this lock
	repaired bool // a file has been put back under this lock
	// lacksCommittable is set if the last look found a committable file missing, and left it so.
	lacksCommittable bool
	parked           bool // the index is still needed, though no call is open
}

// locked runs do with the index, and stores what that makes of it.
func (b *Backup) locked(do func(*index) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.withIndex(do)
	if err == nil || errors.Is(err, ErrTooLarge) {
		return err
	}
	b.kept = nil
	return hint.With(Error{fmt.Errorf("cannot keep %s safe: %w", b.own, err)},
		"make sure that the disk has room, that you can write there and in %s, and that no grit process is suspended", filepath.Dir(b.dir))
}

func (b *Backup) withIndex(do func(*index) error) error {
	path := b.dir + ".json"
	fd, size, err := lock(path)
	if err != nil {
		return &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	defer unix.Close(fd)
	before := make([]byte, size)
	if _, err := unix.Pread(fd, before, 0); err != nil {
		return &fs.PathError{Op: "read", Path: path, Err: err}
	}
	x, err := decodeIndex(before)
	if err != nil {
		return err
	}
	if x.Revision == "" || x.Revision != b.revision {
		b.kept = nil
	}

	failure := do(x)
	if len(x.Calls) == 0 && !x.parked {
		return errors.Join(failure, os.Remove(path))
	}
	if x.changed {
		x.Revision = rand.Text()
	}
	b.revision = x.Revision
	return errors.Join(failure, x.store(fd, path, before))
}

// decodeIndex takes what a power cut has torn for an empty index, since no call outlives one.
func decodeIndex(data []byte) (*index, error) {
	x := new(index)
	if json.Unmarshal(data, x, jsontext.AllowInvalidUTF8(true)) != nil {
		x = new(index)
	}
	if x.Version > 1 {
		return nil, errors.New("a newer version of grit has a call open")
	}
	x.Version = 1
	return x, nil
}

// store writes over the old text with one write, which a kill cannot cut in two.
func (x *index) store(fd int, path string, before []byte) error {
	after, err := json.Marshal(x, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	after = append(after, bytes.Repeat([]byte(" "), max(len(before)-len(after), 0))...)
	if bytes.Equal(after, before) {
		return nil
	}
	n, err := unix.Pwrite(fd, after, 0)
	if err == nil && n < len(after) {
		err = unix.ENOSPC
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

// lock opens and locks the index. The last to use one removes it, so it starts again if that happens meanwhile.
func lock(path string) (fd int, size int64, err error) {
	for deadline := time.Now().Add(lockWait); ; {
		fd, err = unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if err == unix.ENOENT {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return 0, 0, err
			}
			continue
		}
		if err != nil {
			return 0, 0, err
		}
		var st unix.Stat_t
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			err = unix.Fstat(fd, &st)
		}
		if err == nil && st.Nlink > 0 {
			return fd, st.Size, nil
		}
		_ = unix.Close(fd) // nothing was written
		if err != nil && err != unix.EWOULDBLOCK {
			return 0, 0, err
		}
		if time.Now().After(deadline) {
			return 0, 0, fmt.Errorf("another process has held it for %v", lockWait)
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// An Error is a failure to keep or to put back the files.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

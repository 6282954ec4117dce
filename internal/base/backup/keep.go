package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// keep makes the backup hold the live files. One that is no longer among them goes if drop says so.
func (b *Backup) keep(x *index, live tree, drop func(name string) bool) error {
	for name, f := range live {
		kept, ok := b.kept[name]
		// A link has the same inode, and a copy the same size and time.
		if ok && (f.inode == kept.inode && !x.Copied || f == file{f.inode, kept.size, kept.mtime} && x.Copied) || x.Copied && inStore(name) {
			continue
		}
		x.changed = true
		if err := ignoreMissing(b.keepFile(x, name)); err != nil {
			return err
		}
	}
	for name := range b.kept {
		if _, ok := live[name]; ok || !drop(name) {
			continue
		}
		x.changed = true
		if err := ignoreMissing(os.Remove(b.second(name))); err != nil {
			return err
		}
		delete(b.kept, name)
	}
	return nil
}

func (b *Backup) keepFile(x *index, name string) error {
	from, to := b.live(name), b.second(name)
	var err error
	if !x.Copied {
		err = link(from, to)
	}
	// The kernel refuses a link to a file that is another user's, such as a policy that root wrote.
	if x.Copied || errors.Is(err, unix.EPERM) {
		err = copyOut(from, to)
	}
	var st unix.Stat_t
	if err == nil {
		err = unix.Lstat(to, &st)
	}
	if err == nil {
		b.kept[name] = fileOf(&st)
	}
	return err
}

// link gives a file another name, which is at no instant without a file if it had one.
func link(from, to string) error {
	err := os.Link(from, to)
	switch {
	case errors.Is(err, os.ErrNotExist):
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		return os.Link(from, to)
	case errors.Is(err, os.ErrExist):
		next := to + ".new"
		_ = os.Remove(next) // Link reports one that stays
		if err := os.Link(from, next); err != nil {
			return err
		}
		// A rename does nothing if both are already names of one file.
		return errors.Join(os.Rename(next, to), ignoreMissing(os.Remove(next)))
	}
	return err
}

func copyOut(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if strings.HasSuffix(from, ".jsonl") {
		return extend(to, in)
	}
	return copyFile(to, in, durable.SyncNone)
}

func copyFile(to string, in *os.File, sync durable.Level) error {
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return durable.File{Path: to, Temp: to + ".new", Perm: info.Mode().Perm(), Sync: sync}.ReplaceWith(func(out *os.File) error {
		if _, err := io.Copy(out, io.NewSectionReader(in, 0, info.Size())); err != nil {
			return err
		}
		return os.Chtimes(out.Name(), time.Time{}, info.ModTime())
	})
}

// extend brings the copy of a file that is only appended to up to date, by adding its new end.
func extend(to string, in *os.File) error {
	out, err := os.OpenFile(to, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return copyFile(to, in, durable.SyncNone)
	}
	defer out.Close()
	size, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// A record ends in the hash of all that came before it.
	ours, theirs := make([]byte, min(size, 128)), make([]byte, min(size, 128))
	_, ourErr := out.ReadAt(ours, size-int64(len(ours)))
	_, theirErr := in.ReadAt(theirs, size-int64(len(theirs)))
	if ourErr != nil || theirErr != nil || !bytes.Equal(ours, theirs) {
		return copyFile(to, in, durable.SyncNone)
	}
	_, err = io.Copy(out, io.NewSectionReader(in, size, 1<<62))
	return err
}

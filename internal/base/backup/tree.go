package backup

import (
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	chainLock    = "audit/lock"
	firstSegment = "audit/000001.jsonl"
	chainMarker  = "state/chain"
	storeLock    = "snapshots/lock"
	storeTurn    = "snapshots/turn"
	spareMarker  = "snapshots/spare"
)

// A class says when a file that is missing comes back.
type class int

const (
	// lasting files always come back. grit removes none but through Remove.
	lasting class = iota
	// transient files come and go in ordinary use. They come back with their folder, or with the ledger.
	transient
	// committable files are the policy and whatever else people keep in .grit/.
	committable
	// ignored files are locks that are held for an instant, files that are being written, and one that waits to be used again.
	ignored
)

func classOf(name string) class {
	dir, base := path.Split(name)
	top, _, _ := strings.Cut(name, "/")
	private := top == "state" || top == "snapshots" || strings.HasPrefix(top, "audit") && dir != "" || strings.HasPrefix(name, "vault.")
	switch ext := path.Ext(base); {
	case name == parkedFolder, name == ".vault.json.new", name == spareMarker:
		return ignored
	case !private && dir == "" && (name[0] == '.' && name != ".gitignore" || strings.HasSuffix(name, "~")):
		return transient // an editor's files, and those that are being written
	case !private:
		return committable
	case ext == ".lock", ext == ".new", ext == ".tmp":
		return ignored
	case top == "snapshots" && !neverReplaced(name) && dir != "snapshots/moved/":
		return transient
	case top == "state" && name != chainMarker && name != "state/labels.json" && name != "state/tokens.json" && name != "state/rates.json" && name != "state/tag.json":
		return transient
	}
	return lasting
}

// isLock reports whether processes wait for each other on a file.
func isLock(name string) bool { return name == chainLock || name == storeLock || name == storeTurn }

// neverReplaced reports whether any other file under this name can only be a stand-in.
func neverReplaced(name string) bool {
	return isLock(name) || inStore(name) && path.Ext(name) == ".pack"
}

func inStore(name string) bool { return strings.HasPrefix(name, "snapshots/") }

// A file is what tells one version of a file from another.
type file struct {
	inode       uint64
	size, mtime int64
}

func fileOf(st *unix.Stat_t) file { return file{st.Ino, st.Size, st.Mtim.Nano()} }

// A tree has the regular files below a folder, by their paths from it.
type tree map[string]file

func (t tree) sizeToCopy() (size int64) {
	for name, f := range t {
		if !inStore(name) {
			size += f.size
		}
	}
	return size
}

func (t tree) holdsUnderAnotherName(kept file) bool {
	for _, f := range t {
		if f.inode == kept.inode {
			return true
		}
	}
	return false
}

// list is on the way of every call that writes, where filepath.WalkDir would take twice as long.
func list(dir string) (tree, error) {
	t := tree{}
	if err := t.add(unix.AT_FDCWD, dir, "", make([]byte, 8192)); err != nil {
		return nil, &fs.PathError{Op: "list", Path: dir, Err: err}
	}
	return t, nil
}

// add passes over whatever is removed as it reads.
func (t tree) add(parent int, dir, prefix string, buf []byte) error {
	fd, err := unix.Openat(parent, dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return ignoreMissing(err)
	}
	defer unix.Close(fd)
	var names []string
	for n := 1; n > 0; {
		n, err = unix.ReadDirent(fd, buf)
		if err != nil {
			return ignoreMissing(err)
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	for _, name := range names {
		if classOf(prefix+name) == ignored {
			continue
		}
		var st unix.Stat_t
		switch err = unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
		case err != nil:
		case st.Mode&unix.S_IFMT == unix.S_IFDIR:
			err = t.add(fd, name, prefix+name+"/", buf)
		case st.Mode&unix.S_IFMT == unix.S_IFREG:
			t[prefix+name] = fileOf(&st)
		}
		if err := ignoreMissing(err); err != nil {
			return err
		}
	}
	return nil
}

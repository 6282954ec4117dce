package snap

import (
	"strings"

	"golang.org/x/sys/unix"
)

// A cursor reaches paths as workTree.at does, following no link, but keeps its
// folder open from one path to the next. Paths that come in order then cost the
// same at any depth. It is for one goroutine, and must be closed.
type cursor struct {
	tree *workTree
	path string // of the open folder; "" if there is none
	fd   int
	way  []folderID // of each folder from the base down to the open one
}

type folderID struct{ device, inode uint64 }

func (c *cursor) close() {
	if c.path != "" {
		_ = unix.Close(c.fd) // read-only
	}
	c.path, c.way = "", c.way[:0]
}

// at calls do with a handle on the folder that holds path.
func (c *cursor) at(path string, do func(dir int, name string) error) error {
	if path == "/" {
		return do(unix.AT_FDCWD, path)
	}
	if err := c.moveTo(parentOf(path)); err != nil {
		return err
	}
	return do(c.fd, path[strings.LastIndexByte(path, '/')+1:])
}

func (c *cursor) moveTo(dir string) error {
	for c.path != "" && !within(dir, c.path) {
		c.climb()
	}
	if c.path == "" {
		base := c.tree.base(dir)
		if err := c.enter(unix.AT_FDCWD, base, base); err != nil {
			return err
		}
	}
	for len(c.path) < len(dir) {
		rest := strings.TrimPrefix(dir[len(c.path):], "/")
		name, _, _ := strings.Cut(rest, "/")
		if err := c.enter(c.fd, name, dir[:len(dir)-len(rest)+len(name)]); err != nil {
			return err
		}
	}
	return nil
}

// climb goes up one folder. If that is not the folder that the cursor came down
// through, something has been moved, and the cursor must start again from the base.
func (c *cursor) climb() {
	depth := len(c.way)
	if depth == 1 {
		c.close()
		return
	}
	err := c.enter(c.fd, "..", parentOf(c.path))
	if err != nil || c.way[depth] != c.way[depth-2] {
		c.close()
		return
	}
	c.way = c.way[:depth-1]
}

func (c *cursor) enter(from int, name, path string) error {
	fd, err := unix.Openat(from, name, searchOnly|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		_ = unix.Close(fd)
		return err
	}
	if c.path != "" {
		_ = unix.Close(c.fd)
	}
	c.path, c.fd = path, fd
	c.way = append(c.way, folderID{uint64(st.Dev), st.Ino}) //nolint:unconvert // it is 32 bits on macOS
	return nil
}

// parentOf is filepath.Dir for a clean absolute path, without the cost of cleaning.
func parentOf(path string) string { return path[:max(1, strings.LastIndexByte(path, '/'))] }

// withOpen calls do with a file or folder open for reading. It neither follows a link nor waits for a pipe.
func withOpen(dir int, name string, do func(fd int) error) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return do(fd)
}

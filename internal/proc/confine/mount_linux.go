package confine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A tmpfs with no size may take half of the machine's memory, and the kernel
// cannot free it while the server lives. Empty files take memory too, so their
// number is bounded as well.
const (
	scratchOptions = "mode=0700,size=512m,nr_inodes=128k"
	coverOptions   = "mode=0755,size=4k,nr_inodes=64k" // It holds only mount points.
)

// probeMounts makes each kind of call that mount does.
func probeMounts() error {
	if err := detach(); err != nil {
		return err
	}
	null, err := clone(os.DevNull, unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	return errors.Join(restrict("/"), attach(null, os.DevNull), tmpfs("/proc", coverOptions))
}

func (p *Plan) mount() error {
	dir, err := unix.Getwd()
	if err == nil {
		err = detach()
	}
	if err != nil {
		return fmt.Errorf("cannot make a mount namespace: %w", err)
	}
	// A container may refuse this. The old /proc then shows other processes,
	// but they cannot be signalled or traced.
	_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")

	// Every copy is taken first, from the tree as it really is.
	sources, folders := map[string]*os.File{}, map[string]bool{}
	for path, kind := range p.Mounts {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
		case kind == Writable:
			sources[path], err = clone(path, 0)
		case kind == ReadOnly:
			sources[path], err = clone(path, unix.MOUNT_ATTR_RDONLY)
		case !info.IsDir():
			// Without nodev a write to the hidden file would seem to succeed.
			sources[path], err = clone(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
		}
		if unreachable(err) {
			delete(p.Mounts, path)
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot mount %s: %w", path, err)
		}
		folders[path] = info.IsDir()
	}
	order := p.Order()
	if err := errors.Join(restrict("/"), p.pin(order)); err != nil {
		return fmt.Errorf("cannot make the file system read-only: %w", err)
	}
	for _, path := range order {
		switch {
		case sources[path] != nil:
			err = attach(sources[path], path)
		case p.Mounts[path] == Scratch:
			err = tmpfs(path, scratchOptions)
		default:
			err = p.hideFolder(path, order, folders)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("cannot mount %s: %w", path, err)
		}
	}
	for _, path := range p.Copies {
		// One that is absent, or that the kernel cannot overlay, stays empty.
		_ = overlay(path, filepath.Join(p.CopiesIn, filepath.Base(path)))
	}
	// The old working directory lies under the masks. One that is hidden now,
	// or that root reached only by its privileges, gives way to "/".
	if err := unix.Chdir(dir); err != nil {
		return unix.Chdir("/")
	}
	return nil
}

// pin stops the server from renaming a folder above a mask, which would leave
// the file unmasked at the next start, or make room for a replacement. The
// kernel will not rename a mount point, even where the mount is out of sight.
// These are about to be covered by the writable copy, so they split nothing.
func (p *Plan) pin(order []string) error {
	pins := map[string]bool{}
	for _, path := range order {
		if top, kind := p.Enclosing(path); kind == Writable {
			for dir := filepath.Dir(path); dir != top; dir = filepath.Dir(dir) {
				pins[dir] = true
			}
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(pins))) {
		if err := tmpfs(dir, coverOptions); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// hideFolder leaves only the way to the mounts inside it. The folder can be
// listed, so that a tool that walks the project does not fail on it.
func (p *Plan) hideFolder(path string, order []string, folders map[string]bool) error {
	if err := tmpfs(path, coverOptions); err != nil {
		return err
	}
	for _, inner := range order {
		if top, _ := p.Enclosing(inner); top != path {
			continue
		}
		if err := makeMountPoint(inner, folders[inner]); err != nil {
			return err
		}
	}
	return restrict(path)
}

func makeMountPoint(path string, isFolder bool) error {
	if isFolder {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// overlay names its layers by descriptor, as its options cannot hold every path.
func overlay(source, path string) error {
	options := "userxattr"
	for layer, dir := range map[string]string{"lowerdir": source, "upperdir": path, "workdir": path + ".work"} {
		if dir != source {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
		}
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer f.Close()
		options += fmt.Sprintf(",%s=/proc/self/fd/%d", layer, f.Fd())
	}
	return unix.Mount("grit", path, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

// detach keeps later mounts on the host, which would be writable, out of sight.
func detach() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }

func restrict(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func tmpfs(path, options string) error {
	return unix.Mount("grit", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
}

func clone(path string, attributes uint64) (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

func attach(source *os.File, path string) error {
	defer source.Close()
	return unix.MoveMount(int(source.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

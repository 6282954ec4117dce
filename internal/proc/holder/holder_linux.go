package holder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Writers returns the use of each path, which is absolute and has no link in it.
// For a path that does not exist, that is the use of a file deleted from there.
// It reads /proc once at most, and not at all if every file is plainly free.
func Writers(paths []string) []Use {
	uses := make([]Use, len(paths))
	s := search{files: map[fileID][]*Use{}, deleted: map[string][]*Use{}}
	for i, path := range paths {
		s.add(path, &uses[i])
	}
	if s.done() {
		return uses
	}
	complete := s.scan()
	for i := range uses {
		uses[i].Unknown = uses[i].Unknown && !complete
	}
	return uses
}

// Open reports whether a file is surely open for writing. It costs a few system
// calls, as it does not look for the writer, and is false where the kernel will not say.
func Open(path string) bool { return probe(path).Open }

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

// A search holds the files whose writer is still to be found.
type search struct {
	files   map[fileID][]*Use
	deleted map[string][]*Use // by the name that /proc gives them
}

func (s *search) done() bool { return len(s.files)+len(s.deleted) == 0 }

func (s *search) add(path string, use *Use) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	switch {
	case errors.Is(err, unix.ENOENT):
		name := path + " (deleted)"
		s.deleted[name] = append(s.deleted[name], use)
	case err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG:
		*use = probe(path)
		if use.Open || use.Unknown {
			s.files[idOf(&st)] = append(s.files[idOf(&st)], use)
		}
	}
}

// probe asks for a read lease, which the kernel refuses while the file is open
// for writing anywhere, in another user's process or a container too. Closing
// the file gives the lease back at once. Only a file's owner, or root, may ask.
func probe(path string) Use {
	fd, err := unix.Open(path, readFlags, 0)
	if err != nil {
		return Use{Unknown: true}
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		return Use{}
	case errors.Is(err, unix.EAGAIN) && isLocal(fd):
		return Use{Open: true}
	}
	return Use{Unknown: true}
}

// isLocal rules out network file systems, which refuse a lease for other reasons too.
func isLocal(fd int) bool {
	var st unix.Statfs_t
	if err := unix.Fstatfs(fd, &st); err != nil {
		return false
	}
	switch uint32(st.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

// scan reports whether it could inspect every process.
func (s *search) scan() (complete bool) {
	names, err := list("/proc")
	complete = err == nil
	var readable []int
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || s.done() {
			continue
		}
		err = s.scanDescriptors(pid)
		if err == nil {
			readable = append(readable, pid)
		} else if errors.Is(err, fs.ErrPermission) {
			complete = false
		}
	}
	for _, pid := range readable {
		if len(s.files) > 0 {
			s.scanMappings(pid)
		}
	}
	return complete
}

func list(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

func (s *search) scanDescriptors(pid int) error {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	names, err := list(dir)
	for _, name := range names {
		// The link's own mode is the one that the file was opened with.
		var st unix.Stat_t
		if err := unix.Lstat(dir+name, &st); err != nil || st.Mode&unix.S_IWUSR == 0 {
			continue
		}
		target, err := os.Readlink(dir + name)
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		if strings.HasPrefix(target, "/") { // the others are pipes, sockets and the like
			found(s.deleted, target, pid)
			s.match(dir+name, pid)
		}
	}
	return err
}

// scanMappings finds a writer that has mapped a file and closed its descriptor.
func (s *search) scanMappings(pid int) {
	mappings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // a process that has ended holds nothing
	for line := range strings.Lines(string(mappings)) {
		if path, ok := parseMapping(line); ok {
			s.match(path, pid)
			// The kernel escapes a newline but not a backslash, so this may be either.
			if unescaped := strings.ReplaceAll(path, `\012`, "\n"); unescaped != path {
				s.match(unescaped, pid)
			}
		}
	}
}

// parseMapping returns the file in a line of /proc/PID/maps, if writes to the mapping reach it.
// The line is "START-END MODE OFFSET DEVICE INODE PATH".
func parseMapping(line string) (path string, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
	if len(fields) < 6 {
		return "", false
	}
	mode, path := fields[1], strings.TrimLeft(fields[5], " ")
	if !strings.Contains(mode, "w") || !strings.HasSuffix(mode, "s") || !strings.HasPrefix(path, "/") {
		return "", false
	}
	return path, true
}

func (s *search) match(path string, pid int) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err == nil {
		found(s.files, idOf(&st), pid)
	}
}

func found[K comparable](sought map[K][]*Use, k K, pid int) {
	for _, use := range sought[k] {
		*use = Use{Open: true, Process: describe(pid)}
	}
	delete(sought, k)
}

// Flock returns the process that has a flock(2) lock on a file, if one can be seen.
func Flock(path string) Process {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return Process{}
	}
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		// On btrfs and overlayfs the device is not the one that stat gives, so the descriptors decide.
		if pid, ok := parseFlock(line, st.Ino); ok && hasOpen(pid, idOf(&st)) {
			return describe(pid)
		}
	}
	return Process{}
}

// parseFlock returns the process in a line of /proc/locks, if it holds a flock(2) lock on the inode.
// A holder's line is "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF", and a waiter's has "->" too.
func parseFlock(line string, inode uint64) (pid int, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 6 || fields[1] != "FLOCK" || !strings.HasSuffix(fields[5], fmt.Sprint(":", inode)) {
		return 0, false
	}
	pid, err := strconv.Atoi(fields[4])
	return pid, err == nil
}

// hasOpen gives a process that may not be inspected the benefit of the doubt.
func hasOpen(pid int, id fileID) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	names, err := list(dir)
	for _, name := range names {
		var st unix.Stat_t
		if err := unix.Stat(dir+name, &st); err == nil && idOf(&st) == id {
			return true
		}
	}
	return errors.Is(err, fs.ErrPermission)
}

func describe(pid int) Process {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // without it the number must do
	return parseStat(pid, string(data))
}

func parseStat(pid int, stat string) Process {
	p := Process{PID: max(pid, 0)}
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) < 13 {
		return p
	}
	user, _ := strconv.ParseUint(fields[11], 10, 64)
	system, _ := strconv.ParseUint(fields[12], 10, 64)
	p.Name, p.Stopped, p.CPU = stat[open+1:end], strings.EqualFold(fields[0], "T"), user+system
	return p
}

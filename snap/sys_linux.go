package snap

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// searchOnly opens a folder that the user may pass through but not list.
const searchOnly = unix.O_PATH

// startWriteback lets the disk work while the next megabyte is compressed.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // a hint; Sync reports failures
}

// A watcher is an inotify instance. It has no goroutine: events wait in the kernel until a capture.
type watcher struct {
	fd  int
	buf []byte
}

// newWatcher returns nil if there is none to be had, or if another machine can write to path unheard.
func newWatcher(path string) *watcher {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return nil
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd, make([]byte, 32<<10)}
}

func (w *watcher) add(path string) (int32, error) {
	id, err := unix.InotifyAddWatch(w.fd, path, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_MODIFY|unix.IN_ATTRIB|
		unix.IN_CLOSE_WRITE|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	return int32(id), err
}

func (w *watcher) remove(id int32) {
	_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // gone already if its folder is
}

func (w *watcher) close() { _ = unix.Close(w.fd) }

// read passes on the queued events, and reports whether they were all that happened.
func (w *watcher) read(event func(id int32, name string, what eventMask)) (complete bool) {
	complete = true
	for range 256 { // a writer that never pauses must not hold up the call
		n, err := unix.Read(w.fd, w.buf)
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for b := w.buf[:n]; len(b) > 0; {
			mask, end := binary.NativeEndian.Uint32(b[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(b[12:])
			what := touched
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				complete = false
			case mask&unix.IN_MODIFY != 0:
				what = written
			case mask&unix.IN_CLOSE_WRITE != 0:
				what = writerClosed
			}
			event(int32(binary.NativeEndian.Uint32(b)), unix.ByteSliceToString(b[unix.SizeofInotifyEvent:end]), what)
			b = b[end:]
		}
	}
	return false
}

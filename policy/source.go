package policy

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxFile = 1 << 20

	// tick is longer than the coarsest file times, which are FAT's two seconds.
	tick = 3 * time.Second
)

// A source is a file that a policy was read from, or would have been.
type source struct {
	path    string
	missing bool
	text    []byte

	// settled is metadata that proves the file still holds text. It is nil
	// while an edit could yet fall in the same clock tick as the last one.
	settled atomic.Pointer[stamp]
}

type stamp struct {
	inode        uint64
	size         int64
	mtime, ctime int64
}

func stampOf(path string) (stamp, error) {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}, err
}

// read returns a file's bytes, and has Edited watch it from now on.
func (p *Policy) read(path string) ([]byte, error) {
	text, err := readFile(path)
	p.sources = append(p.sources, &source{path: path, missing: err != nil, text: text})
	return text, err
}

func (s *source) edited() bool {
	if s.missing {
		var st unix.Stat_t
		return unix.Lstat(s.path, &st) != unix.ENOENT
	}
	// The time and the stamp come first, so they are never newer than the text.
	now := time.Now()
	current, err := stampOf(s.path)
	if err != nil {
		return true
	}
	if settled := s.settled.Load(); settled != nil && *settled == current {
		return false
	}
	if text, err := readFile(s.path); err != nil || !bytes.Equal(text, s.text) {
		return true
	}
	if now.Sub(time.Unix(0, current.ctime)) > tick {
		s.settled.Store(new(current))
	}
	return false
}

func readFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return text, err
}

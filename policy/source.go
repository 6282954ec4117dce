package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/stamp"
)

const maxFile = 1 << 20

var errEdited = errors.New("edited")

// A source is a file that a policy was read from, or would have been.
type source struct {
	path    string
	missing bool
	text    []byte
	proof   stamp.Proof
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
	return s.proof.Check(s.path, func() error {
		if text, err := readFile(s.path); err != nil || !bytes.Equal(text, s.text) {
			return errEdited
		}
		return nil
	}) != nil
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

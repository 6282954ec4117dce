package scan

import (
	"io"
	"sync"
)

// Writer returns a writer that copies to w with handed-out values masked, also
// one that is split across writes. It holds back only what could still begin a
// value; Close writes that out, and leaves w open.
func (s *Scanner) Writer(w io.Writer) io.WriteCloser { return &stream{scanner: s, to: w} }

type stream struct {
	scanner *Scanner
	to      io.Writer

	mu      sync.Mutex
	held    []byte
	covered int // how much of held a marker already stands for
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scanner.values.current.Load() == nil {
		return s.to.Write(p)
	}
	s.held = append(s.held, p...)
	if err := s.flush(false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) == 0 {
		return nil
	}
	return s.flush(true)
}

func (s *stream) flush(final bool) error {
	ready := len(s.held)
	spans := s.scanner.values.current.Load().find(s.held, 0, len(s.held), &ready)
	if final {
		ready = len(s.held)
	}
	var out []byte
	done := s.covered
	for _, found := range spans {
		if found.start > ready {
			break
		}
		if found.start >= done {
			out = append(append(out, s.held[done:found.start]...), s.scanner.marker(VaultRule)...)
		}
		done = max(done, found.end)
	}
	out = append(out, s.held[min(done, ready):ready]...)
	s.held, s.covered = s.held[:copy(s.held, s.held[ready:])], max(0, done-ready)
	if len(out) == 0 {
		return nil
	}
	_, err := s.to.Write(out)
	return err
}

package scan

import (
	"io"
	"sync"
	"time"
)

// Writer returns a writer that copies to w with secrets masked, also one that
// is split across writes. It holds back what could still begin a known value,
// and for a second at most, a last word that has not ended. Close writes those
// out, and leaves w open. levels is called before each write is screened, and
// only what it says of secrets counts.
func (s *Scanner) Writer(w io.Writer, levels func() Levels) io.WriteCloser {
	return &stream{scanner: s, to: w, levels: levels, patience: time.Second}
}

const (
	// minContext is how much of what has been written is kept, for the rules that know a secret by what came before.
	minContext = 1 << 10
	// maxContext is kept while a secret may go on, as a private key does, and is the longest word that is held.
	maxContext = 16 << 10
)

// A hold is how much of the text's end a flush keeps back.
type hold int

const (
	holdNothing hold = iota
	holdValues       // what could begin a known value
	holdWord         // and the last word
)

type stream struct {
	scanner  *Scanner
	to       io.Writer
	levels   func() Levels
	patience time.Duration

	mu      sync.Mutex
	text    []byte // some context, then what is held back
	written int    // how much of text has gone out, or a marker stands for
	masking bool   // a marker was the last thing to go out
	timer   *time.Timer
	due     time.Time // when the timer fires
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, p...)
	if err := s.flush(holdWord); err != nil {
		return 0, err
	}
	if s.written < len(s.text) && s.timer == nil {
		s.due = time.Now().Add(s.patience)
		s.timer = time.AfterFunc(s.patience, s.releaseWord)
	} else if s.written == len(s.text) {
		s.stopTimer()
	}
	return len(p), nil
}

// releaseWord shows a prompt, or a row of dots, that no white space has ended.
func (s *stream) releaseWord() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A timer that fired during a write may find another word held, which has its own.
	if time.Now().Before(s.due) {
		return
	}
	s.timer = nil
	_ = s.flush(holdValues) // the next write meets the same error
}

func (s *stream) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopTimer()
	return s.flush(holdNothing)
}

func (s *stream) flush(keep hold) error {
	if s.written == len(s.text) {
		return nil
	}
	levels := s.levels()
	levels.PII, levels.Injection = Off, Off
	if !levels.Secrets.masks() {
		levels.Secrets = Off
	}
	p := s.scanner.begin(levels)
	ready := p.finished(s.text, keep)
	var out []byte
	context := len(s.text) - minContext
	for _, found := range p.find(s.text) {
		if found.end > context {
			context = min(context, found.start)
		}
		if found.start >= ready || found.end <= s.written || !levels.at(found.rule).masks() {
			continue
		}
		if found.start >= s.written || !s.masking {
			out = append(out, s.text[s.written:max(s.written, found.start)]...)
			out = append(out, p.markerFor(found.rule)...)
		}
		s.written, s.masking = found.end, true
	}
	if s.written < ready {
		out = append(out, s.text[s.written:ready]...)
		s.written, s.masking = ready, false
		s.stopTimer() // what is held now has only begun to wait
	}
	if drop := min(ready, max(context, len(s.text)-maxContext)); drop > 0 {
		s.text, s.written = s.text[:copy(s.text, s.text[drop:])], s.written-drop
	}
	if len(out) == 0 {
		return nil
	}
	_, err := s.to.Write(out)
	return err
}

// finished returns how much of text no more text could make part of a secret.
func (p *pass) finished(text []byte, keep hold) int {
	ready := len(text)
	if keep == holdWord && p.levels.Secrets.on() {
		ready = runStart(text, ready, maxContext, func(c byte) bool { return !isSpace(c) })
	}
	for _, d := range p.dictionaries {
		if d != nil && keep != holdNothing {
			ready = min(ready, d.unfinished(text))
		}
	}
	return ready
}

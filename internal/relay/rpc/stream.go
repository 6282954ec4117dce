package rpc

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/host/protocol"
)

// MaxLine is the longest line that a Reader accepts, in bytes.
const MaxLine = protocol.MaxMessage

const (
	maxRead  = 256 << 10
	longLine = 1 << 20 // the most memory that a Reader keeps between lines
)

// A Reader reads messages, one to a line, in bounded memory.
type Reader struct {
	r          io.Reader
	buf        []byte
	start, end int  // of the bytes not yet used
	long       bool // buf has been filled past longLine
	err        error
}

// NewReader returns a Reader of r.
//
// Its buffer is mapped at the full size, outside the heap. Only the pages that a
// line reaches take memory, so a long line is never copied to make room, and
// does not put off the collection of garbage.
func NewReader(r io.Reader) *Reader {
	buf, err := unix.Mmap(-1, 0, MaxLine+1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return &Reader{r: r, buf: buf, err: err}
}

// Reset makes r read from source, with the buffer that it has.
func (r *Reader) Reset(source io.Reader) {
	if r.buf == nil { // It keeps the error that says why.
		return
	}
	r.r, r.start, r.end, r.err = source, 0, 0, nil
	r.shrink()
}

// shrink gives back the pages that a long line took.
func (r *Reader) shrink() {
	if r.long {
		r.compact()                                            // what is left came in one read
		_ = unix.Madvise(r.buf[longLine:], unix.MADV_DONTNEED) // if it fails, the pages stay
		r.long = false
	}
}

// Close frees the buffer, and with it the last message.
func (r *Reader) Close() error { return unix.Munmap(r.buf) }

// Next returns the next message, which is valid until the following call. After
// a *Fault the stream goes on; any other error ends it.
func (r *Reader) Next() (Message, error) {
	for {
		line, err := r.line()
		if err != nil {
			return Message{}, err
		}
		if line = trim(line); len(line) > 0 {
			return Parse(line)
		}
	}
}

func (r *Reader) line() ([]byte, error) {
	r.shrink()
	var tooLong *sniffer
	for searched := 0; ; r.fill() {
		data := r.buf[r.start:r.end]
		n := bytes.IndexByte(data[searched:], '\n')
		if searched = searched + n; n >= 0 {
			data = data[:searched]
			r.start += searched + 1
		} else if searched = len(data); r.err != nil {
			r.start = r.end
		}
		if tooLong == nil && len(data) > MaxLine {
			tooLong = new(sniffer)
		}
		ended := n >= 0 || r.err != nil
		switch {
		case tooLong != nil:
			tooLong.feed(data)
			if ended {
				return nil, tooLong.fault(errors.New("the message is over the limit of 64 MiB"), nil)
			}
			r.start, searched = r.end, 0
		case n < 0 && len(data) == 0 && ended:
			return nil, r.err
		case ended:
			return data, nil
		}
	}
}

func (r *Reader) fill() {
	r.compact()
	var n int
	n, r.err = r.r.Read(r.buf[r.end:min(r.end+maxRead, len(r.buf))])
	if r.end += n; r.end > longLine && !r.long {
		r.long = true
		go runtime.GC() // while the rest arrives, so that its copies can go where the last one's were
	}
}

func (r *Reader) compact() {
	if r.start > 0 {
		r.start, r.end = 0, copy(r.buf, r.buf[r.start:r.end])
	}
}

// A Writer writes whole lines for many goroutines.
type Writer struct {
	mu sync.Mutex
	w  io.Writer
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Send writes one message, which may be in pieces. To make one system call for
// each and no copy, it may overwrite the byte after the last.
func (w *Writer) Send(pieces ...[]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, piece := range pieces {
		if i == len(pieces)-1 {
			piece = append(piece, '\n')
		}
		if _, err := w.w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

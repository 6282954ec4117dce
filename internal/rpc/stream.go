package rpc

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// MaxLine is the longest line that a Reader accepts, in bytes.
const MaxLine = 64 << 20

const (
	smallBuffer = 64 << 10
	keptBuffer  = 16 << 20 // a larger one is given back after its line
)

// A Reader reads messages, one to a line, in bounded memory.
type Reader struct {
	r          io.Reader
	buf        []byte
	start, end int // of the bytes not yet used
	err        error
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{r: r, buf: make([]byte, smallBuffer)} }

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
	if len(r.buf) > keptBuffer && r.end-r.start < smallBuffer {
		r.moveTo(make([]byte, smallBuffer))
	}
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
	switch {
	case r.start > 0:
		r.moveTo(r.buf)
	case r.end == len(r.buf):
		r.moveTo(make([]byte, min(4*len(r.buf), MaxLine+1)))
	}
	var n int
	n, r.err = r.r.Read(r.buf[r.end:])
	r.end += n
}

func (r *Reader) moveTo(buf []byte) {
	r.buf, r.start, r.end = buf, 0, copy(buf, r.buf[r.start:r.end])
}

// A Writer writes whole lines for many goroutines.
type Writer struct {
	mu sync.Mutex
	w  io.Writer
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Send writes one message. To make one system call and no copy, it may
// overwrite the byte after line.
func (w *Writer) Send(line []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.w.Write(append(line, '\n'))
	return err
}

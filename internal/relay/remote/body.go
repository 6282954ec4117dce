package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// The readers here turn a body into one message a line, as on stdio, so that
// the same parser judges it, and a long one is never held twice.

const (
	longMessage = 1 << 20
	maxField    = 4096 // of an event's line that is not data
)

var (
	errTooLong       = errors.New("the server's answer is over the limit of 64 MiB")
	errEndpointEvent = errors.New("the stream names an endpoint")
)

// oneLine turns each LF into a CR. Unlike a space, that leaves a broken string invalid.
func oneLine(text []byte) []byte {
	for rest := text; ; {
		i := bytes.IndexByte(rest, '\n')
		if i < 0 {
			return text
		}
		rest[i], rest = '\r', rest[i:]
	}
}

// A document is a body that is one message.
type document struct{ r io.Reader }

func (d document) Read(p []byte) (int, error) {
	n, err := d.r.Read(p)
	oneLine(p[:n])
	return n, err
}

// A position is where a stream can be resumed.
type position struct {
	lastID string
	retry  time.Duration
}

// events reads the data of server-sent events.
type events struct {
	r  *bufio.Reader
	at *position

	field    []byte // the line so far, unless inData
	inData   bool
	atValue  bool // the space after "data:" may come next
	afterCR  bool
	kind, id string
}

func newEvents(body io.Reader, at *position) *events {
	return &events{r: bufio.NewReader(body), at: at}
}

// Read returns as soon as it has a part of a message, or its end.
func (e *events) Read(p []byte) (int, error) {
	for {
		if _, err := e.r.Peek(1); err != nil {
			if err == io.EOF && e.inData {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
		buffered, _ := e.r.Peek(min(e.r.Buffered(), len(p))) // It is there already.
		used, out, err := e.next(buffered)
		n := copy(p, out)
		_, _ = e.r.Discard(used) // So is this.
		if n > 0 || err != nil {
			return n, err
		}
	}
}

// next takes some bytes from the start of in, and returns what they add to the messages.
func (e *events) next(in []byte) (used int, out []byte, err error) {
	first, afterCR, atValue := in[0], e.afterCR, e.atValue
	e.afterCR, e.atValue = first == '\r', false
	switch {
	case first == '\n' && afterCR, first == ' ' && atValue:
		return 1, nil, nil
	case first == '\n' || first == '\r':
		out, err = e.endLine()
		return 1, out, err
	case e.inData:
		for _, end := range []byte("\n\r") {
			if i := bytes.IndexByte(in, end); i >= 0 {
				in = in[:i]
			}
		}
		if e.kind != "" && e.kind != "message" {
			return len(in), nil, nil
		}
		return len(in), in, nil
	case len(e.field) < maxField:
		e.field = append(e.field, first)
		e.inData = string(e.field) == "data:" || string(e.field) == "\ufeffdata:"
		e.atValue = e.inData
	}
	return 1, nil, nil
}

func (e *events) endLine() ([]byte, error) {
	line, wasData := string(e.field), e.inData
	e.field, e.inData = e.field[:0], false
	name, value, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), ":")
	value = strings.TrimPrefix(value, " ")
	switch {
	case wasData:
		return []byte("\r"), nil
	case line == "":
		if e.id != "" {
			e.at.lastID = e.id
		}
		e.kind, e.id = "", ""
		return []byte("\n"), nil
	case name == "event" && value == "endpoint":
		return nil, errEndpointEvent
	case name == "event":
		e.kind = value
	case name == "id" && FitsHeader(value): // With any other, no request to resume could be sent.
		e.id = value
	case name == "retry":
		if ms, err := strconv.ParseUint(value, 10, 31); err == nil {
			e.at.retry = min(max(time.Duration(ms)*time.Millisecond, 50*time.Millisecond), maxRetry)
		}
	}
	return nil, nil
}

// A bounded ends at a message that is past the limit, and lets only a few long ones be read at once.
type bounded struct {
	r    io.Reader
	ctx  context.Context
	long chan struct{}

	size    int // of the message so far
	holding bool
	err     error // why it ended early
}

func (b *bounded) Read(p []byte) (n int, err error) {
	switch {
	case b.size > rpc.MaxLine:
		err = errTooLong
	case b.size == 0:
		b.release()
	case b.size > longMessage && !b.holding:
		select {
		case b.long <- struct{}{}:
			b.holding = true
		case <-b.ctx.Done():
			err = b.ctx.Err()
		}
	}
	if err == nil {
		n, err = b.r.Read(p)
	}
	b.size += n
	if n > 0 && p[n-1] == '\n' { // The readers above give the end of a message by itself.
		b.size = 0
	}
	if b.size > rpc.MaxLine {
		n, err = 0, errTooLong
	}
	if err != io.EOF {
		b.err = err
	}
	return n, err
}

func (b *bounded) release() {
	if b.holding {
		<-b.long
		b.holding = false
	}
}

package rpc

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"syscall"
)

const maxBacklog = 1024 // lines; and MaxLine bytes

// A Queue writes whole lines to a pipe, in order, and never waits for its reader.
type Queue struct {
	pipe   *os.File
	raw    syscall.RawConn
	broken chan struct{}
	fail   func()

	mu      sync.Mutex
	room    sync.Cond
	backlog [][]byte
	size    int
	flushed chan struct{}
}

// NewQueue returns a Queue to an open pipe that does not block, such as os.Pipe makes.
func NewQueue(pipe *os.File) *Queue {
	q := &Queue{pipe: pipe, broken: make(chan struct{}), flushed: make(chan struct{})}
	q.raw, _ = pipe.SyscallConn() // it fails only for a nil file
	q.room.L, q.fail = &q.mu, sync.OnceFunc(func() { close(q.broken) })
	close(q.flushed)
	return q
}

// Send writes what the pipe takes at once, and keeps a copy of the rest for
// later. It may overwrite the byte after line. The caller bounds what is kept,
// with Wait or Full.
func (q *Queue) Send(line []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.keep(bytes.Clone(q.try(append(line, '\n'))))
}

// Give is Send for a line, perhaps in pieces, that nobody will change. A long one is not copied.
func (q *Queue) Give(pieces ...[]byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if pieces = append(pieces, []byte("\n")); !slices.ContainsFunc(pieces, func(p []byte) bool { return len(p) > longLine }) {
		pieces = [][]byte{slices.Concat(pieces...)}
	}
	for _, piece := range pieces {
		q.keep(q.try(piece))
	}
}

// try writes what it can without waiting, and returns the rest.
func (q *Queue) try(data []byte) []byte {
	if len(q.backlog) == 0 {
		_ = q.raw.Write(func(fd uintptr) bool { // flush meets any error again
			n, _ := syscall.Write(int(fd), data)
			data = data[max(n, 0):]
			return true
		})
	}
	return data
}

func (q *Queue) keep(data []byte) {
	if len(data) == 0 {
		return
	}
	if len(q.backlog) == 0 {
		q.flushed = make(chan struct{})
		go q.flush()
	}
	q.backlog, q.size = append(q.backlog, data), q.size+len(data)
}

func (q *Queue) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.backlog) > 0 {
		line := q.backlog[0]
		q.mu.Unlock()
		if _, err := q.pipe.Write(line); err != nil {
			q.fail()
		}
		q.mu.Lock()
		q.backlog[0] = nil
		q.backlog, q.size = q.backlog[1:], q.size-len(line)
		q.room.Broadcast()
	}
	close(q.flushed)
}

func (q *Queue) full() bool { return len(q.backlog) >= maxBacklog || q.size > MaxLine }

// Full reports whether the reader is too far behind to be sent more.
func (q *Queue) Full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.full()
}

// Wait returns when the queue is not full.
func (q *Queue) Wait() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.full() {
		q.room.Wait()
	}
}

// Flushed is closed when all that has been sent so far is written, or lost.
func (q *Queue) Flushed() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.flushed
}

// Broken is closed when a write has failed.
func (q *Queue) Broken() <-chan struct{} { return q.broken }

package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	segmentSize = 32 << 20 // a segment that has reached this takes no more records
	maxLine     = 8 << 20
)

func segmentName(n int) string { return fmt.Sprintf("%06d.jsonl", n) }

type segment struct {
	number     int
	file       *os.File
	start, end int64 // offsets in the whole chain
}

// A chain reads the segments as one run of bytes, as far as they went when it
// was opened. It needs no lock, since those bytes never change. It holds every
// segment open, since a guarded call may delete them while it is being read.
type chain struct {
	dir      string
	segments []segment
}

func openChain(dir string) (*chain, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, e := range entries {
		if n, _ := strconv.Atoi(strings.TrimSuffix(e.Name(), ".jsonl")); n > 0 && e.Name() == segmentName(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	c := &chain{dir: dir}
	for _, n := range numbers {
		if err := c.add(n); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *chain) add(number int) error {
	// Without O_NONBLOCK, a pipe in the file's place would stall the reader.
	f, err := os.OpenFile(filepath.Join(c.dir, segmentName(number)), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = damaged(fmt.Errorf("%s is not a regular file", f.Name()))
	}
	if err != nil {
		_ = f.Close() // only opened
		return err
	}
	c.segments = append(c.segments, segment{number, f, c.size(), c.size() + info.Size()})
	return nil
}

func (c *chain) size() int64 {
	if len(c.segments) == 0 {
		return 0
	}
	return c.segments[len(c.segments)-1].end
}

func (c *chain) close() {
	for _, s := range c.segments {
		_ = s.file.Close() // only read
	}
}

// A line is valid until the next one is read.
type line struct {
	text       []byte // without its ending
	segment    int
	start, end int64
}

// lines yields each line from an offset on. The end of a segment ends a line.
func (c *chain) lines(from int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		// Reads start small and grow, since most callers want only a line or two.
		var buf, unread []byte
		for _, s := range c.segments {
			for at := max(from, s.start); at < s.end; {
				n := bytes.IndexByte(unread, '\n') + 1
				if left := s.end - at; n == 0 && int64(len(unread)) < left {
					if len(unread) >= maxLine {
						yield(line{}, damaged(fmt.Errorf("%s has a line of over %d MiB", segmentName(s.number), maxLine>>20)))
						return
					}
					if len(buf) < 64<<10 || len(unread) == len(buf) {
						buf = make([]byte, max(2*len(buf), 4096))
					}
					kept := copy(buf, unread)
					got, err := s.file.ReadAt(buf[kept:min(int64(len(buf)), left)], at-s.start+int64(kept))
					if err == io.EOF { // a failed write was taken back
						s.end = at + int64(kept+got)
					} else if err != nil {
						yield(line{}, err)
						return
					}
					unread = buf[:kept+got]
					continue
				}
				text := unread
				if n == 0 {
					n = len(unread)
				} else {
					text = bytes.TrimSuffix(unread[:n-1], []byte("\r"))
				}
				if !yield(line{text, s.number, at, at + int64(n)}, nil) {
					return
				}
				at, unread = at+int64(n), unread[n:]
			}
		}
	}
}

// An entry is a line that is a record. One with seq 0 stands for none.
type entry struct {
	line
	header
}

// records yields the records from an offset on. The offset may be inside a
// line: no tail of a record is itself one.
func (c *chain) records(from int64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for l, err := range c.lines(from) {
			var h header
			if err == nil && bytes.HasPrefix(l.text, []byte("{")) {
				h, err = parseHeader(l.text)
			}
			if (err != nil || h.seq != 0) && !yield(entry{l, h}, err) {
				return
			}
		}
	}
}

func (c *chain) first(from int64) (entry, error) {
	for e, err := range c.records(from) {
		return e, err
	}
	return entry{}, nil
}

// seek returns the last record whose seq is at most the one given, by bisection.
func (c *chain) seek(seq ID) (found entry, err error) {
	for low, high := int64(0), c.size(); low < high && found.seq != seq; {
		middle := low + (high-low)/2
		e, err := c.first(middle)
		if err != nil {
			return entry{}, err
		}
		if e.seq != 0 && e.seq <= seq {
			found, low = e, e.end
		} else {
			high = middle
		}
	}
	return found, nil
}

// last looks near the end first, where all but a long record begins.
func (c *chain) last() (entry, error) {
	start := int64(-1)
	for e, err := range c.records(max(c.size()-4096, 0)) {
		if err != nil {
			return entry{}, err
		}
		start = e.start
	}
	if start < 0 {
		return c.seek(maxSeq)
	}
	return c.first(start)
}

// list yields the members of the undo or the late list, newest first.
func (c *chain) list(pick func(undo, late ID) ID) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		e, err := c.last()
		for next := pick(e.lists()); err == nil && next != 0; next = pick(e.undo, e.late) {
			e, err = c.seek(next)
			if err == nil && (e.seq != next || pick(e.undo, e.late) >= next) {
				err = damaged(fmt.Errorf("record %d is missing or was changed", next))
			}
			if err == nil && !yield(e, nil) {
				return
			}
		}
		if err != nil {
			yield(entry{}, err)
		}
	}
}

func undoList(undo, _ ID) ID { return undo }
func lateList(_, late ID) ID { return late }

package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

const (
	prevKey = `,"prev":"`
	maxSeq  = 1e15 // exact in a reader that has only floating point
	near    = 1024 // a record further than this from its ref joins the late list
)

var errNewer = hint.With(errors.New("the audit chain was written by a newer version of grit"), "upgrade grit")

// A header is the part of a record that chaining and searching need.
type header struct {
	seq, ref, undo, late ID
	kind                 Kind
	writer               uint64
	window               bool
	prev                 []byte
}

func (h *header) opensCall() bool { return h.kind == KindCall || h.kind == KindRollback }
func (h *header) opensEntry() bool {
	return h.opensCall() || h.kind == KindOutside || h.kind == KindPrompt
}
func (h *header) isLate() bool { return h.ref != 0 && h.ref+near < h.seq }

// lists returns the newest member of each list, this record included.
func (h *header) lists() (undo, late ID) {
	undo, late = h.undo, h.late
	if h.window && h.opensCall() {
		undo = h.seq
	}
	if h.isLate() {
		late = h.seq
	}
	return undo, late
}

// parseHeader returns a header with seq 0 for a line that is not a record.
func parseHeader(line []byte) (header, error) {
	if h, ok := parseOwnLayout(line); ok {
		return h, nil
	}
	return parseAnyLayout(line)
}

// parseOwnLayout reads the two ends of a line as body.line wrote it.
func parseOwnLayout(line []byte) (h header, ok bool) {
	end := len(line) - len(prevKey) - 64 - len(`"}`)
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(prevKey)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return h, false
	}
	h.prev = line[end+len(prevKey) : len(line)-len(`"}`)]
	s := scanner(line[:end])
	h.seq = s.number(`{"v":1,"seq":`)
	if h.seq == 0 || s.text(`,"time":"`) == nil {
		return h, false
	}
	h.kind = kindOf(s.text(`,"kind":"`))
	h.writer = uint64(s.number(`,"writer":`))
	h.ref, h.undo, h.late = s.number(`,"ref":`), s.number(`,"undo":`), s.number(`,"late":`)
	h.window = s.skip(`,"window":`)
	return h, h.kind != "" && h.writer != 0
}

func parseAnyLayout(line []byte) (header, error) {
	var version struct {
		V int `json:"v"`
	}
	if json.Unmarshal(line, &version) == nil && version.V > 1 {
		return header{}, errNewer
	}
	s, err := decode(line)
	if err != nil || version.V != 1 || s.Seq >= maxSeq || s.Prev == "" {
		return header{}, nil
	}
	return header{s.Seq, s.Ref, s.Undo, s.Late, s.Kind, s.Writer, s.Window != "", []byte(s.Prev)}, nil
}

// kindOf spares an allocation for the kinds that most lines have.
func kindOf(name []byte) Kind {
	switch Kind(name) {
	case KindCall:
		return KindCall
	case KindResult:
		return KindResult
	}
	return Kind(name)
}

type scanner []byte

func (s *scanner) skip(key string) bool {
	if len(*s) < len(key) || string((*s)[:len(key)]) != key {
		return false
	}
	*s = (*s)[len(key):]
	return true
}

func (s *scanner) number(key string) (n ID) {
	if !s.skip(key) {
		return 0
	}
	rest := *s
	for ; len(rest) > 0 && rest[0]-'0' <= 9; rest = rest[1:] {
		n = n*10 + ID(rest[0]-'0')
		if n >= maxSeq {
			return 0
		}
	}
	*s = rest
	return n
}

func (s *scanner) text(key string) (value []byte) {
	if s.skip(key) {
		value, *s, _ = bytes.Cut(*s, []byte(`"`))
	}
	return value
}

// stored is everything that a line can hold.
type stored struct {
	Record
	Seq    ID        `json:"seq"`
	Time   time.Time `json:"time"`
	Writer uint64    `json:"writer"`
	Undo   ID        `json:"undo"`
	Late   ID        `json:"late"`
	Micros int64     `json:"duration_us"`
	Lines  []string  `json:"lines"`
	From   ID        `json:"from"`
	To     ID        `json:"to"`
	Prev   string    `json:"prev"`

	Process lineage.Process `json:"client_process"`
}

func decode(line []byte) (*stored, error) {
	s := new(stored)
	if err := json.Unmarshal(line, s); err != nil {
		return nil, damaged(fmt.Errorf("a record cannot be read: %v", err))
	}
	s.Duration, s.ClientPID = time.Duration(s.Micros)*time.Microsecond, s.Process.PID
	return s, nil
}

// damaged marks a fault in the chain itself, which no retry will mend.
func damaged(err error) error {
	return hint.With(fmt.Errorf("the audit chain is damaged: %w", err),
		"`grit audit verify` names the first bad record; `grit audit restart` sets this chain aside and starts a new one")
}

package history

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/ledger"
)

const noEnd = ledger.ID(math.MaxInt64)

// A Range is some of the timeline: one id, the ids from one to another, or all since a time.
// The zero value leaves the choice to the command.
type Range struct {
	from, to ledger.ID
	single   bool // one id was given, which may be that of a rollback or an outside change
	last     bool // the id was "last"
	since    time.Time
}

// ParseRange reads ID, A..B or A.. .
func ParseRange(s string) (Range, error) {
	if s == "last" {
		return Range{single: true, last: true}, nil
	}
	first, second, isSpan := strings.Cut(s, "..")
	r := Range{single: !isSpan, from: parseID(first)}
	switch {
	case !isSpan:
		r.to = r.from
	case second == "":
		r.to = noEnd
	default:
		r.to = parseID(second)
	}
	switch {
	case r.from == 0 || r.to == 0:
		return Range{}, hint.With(fmt.Errorf("%q is not a range", s), "give an id from `grit log`, or A..B, or A..; put -- before a path")
	case r.to < r.from:
		return Range{}, hint.With(fmt.Errorf("the range %s ends before it starts", s), "write the older id first: %d..%d", r.to, r.from)
	}
	return r, nil
}

func parseID(s string) ledger.ID {
	n, err := strconv.ParseUint(s, 10, 62)
	if err != nil {
		return 0
	}
	return ledger.ID(n)
}

// Since returns the range of all that happened at or after a time.
func Since(t time.Time) Range { return Range{since: t, to: noEnd} }

// ParseTime reads a length of time before now, such as 10m or 2d, or a date with or without a time of day.
func ParseTime(s string, now time.Time) (time.Time, error) {
	if length, ok := period.Parse(s); ok {
		return now.Add(-length), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		t, err := time.ParseInLocation(layout, s, now.Location())
		if err == nil {
			return t, nil
		}
	}
	return time.Time{}, hint.With(fmt.Errorf("%q is not a time", s), `give a length such as 10m, 3h or 2d, or a date such as 2026-01-31 or "2026-01-31 14:00"`)
}

// IsZero reports whether no range was given.
func (r Range) IsZero() bool { return r == Range{} }

// A span is a Range whose ends have been looked up.
type span struct {
	Range
	entry      *ledger.Call // of a single id
	endsPrompt bool         // to is a prompt, so the calls of prompts up to it follow after it
}

func (r Range) resolve(chain ledger.Source) (s span, err error) {
	s.Range = r
	switch {
	case r.last:
		s.entry, err = chain.Find("last")
		if err == nil {
			s.from, s.to = s.entry.ID, s.entry.ID
		}
		return s, err
	case !r.since.IsZero():
		s.from, err = chain.FirstSince(r.since)
		return s, err
	case r.IsZero():
		s.to = noEnd
		return s, nil
	}
	// A mistyped id must not quietly become some other range.
	s.entry, err = findEntry(chain, r.from)
	if err != nil || r.to == noEnd {
		return s, err
	}
	end, err := findEntry(chain, r.to)
	s.endsPrompt = err == nil && end.Kind == ledger.KindPrompt
	return s, err
}

func findEntry(chain ledger.Source, id ledger.ID) (*ledger.Call, error) {
	return chain.Find(id.String())
}

// holds reports whether an entry of any kind is in the span.
func (s span) holds(c *ledger.Call) bool {
	if c.Time.Before(s.since) {
		return false
	}
	return s.from <= c.ID && c.ID <= s.to || s.endsPrompt && s.from <= c.Prompt && c.Prompt <= s.to
}

// takes reports whether an entry's changes are the span's. Only its own id stands for a rollback or an outside change.
func (s span) takes(c *ledger.Call) bool {
	return s.holds(c) && (c.Kind == ledger.KindCall || s.single && c.ID == s.from)
}

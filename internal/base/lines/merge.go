package lines

import (
	"slices"
	"strings"
)

// Merge returns current with the edits that turn base into wanted. It is clean
// unless one of those touches an edit that turned base into current: then the
// result has wanted's lines in that place. It never has conflict markers.
// All three must pass IsText.
func Merge(base, current, wanted string) (merged string, clean bool) {
	numbers := numbering{}
	var texts [3]text
	for i, content := range []string{base, current, wanted} {
		split := Split(content)
		texts[i] = text{split, numbers.of(split)}
	}
	b, c, w := texts[0], texts[1], texts[2]
	merged, clean = join(b.lines, c.editsFrom(b), w.editsFrom(b))
	if !clean {
		return merged, false
	}
	// Among repeated lines an edit has several readings. If reading from the
	// end puts the two sides' edits in another order, neither order is known.
	other, otherClean := join(b.lines, c.editsFromEnd(b), w.editsFromEnd(b))
	return merged, !otherClean || other == merged
}

type text struct {
	lines   []string
	numbers []int32
}

// A revision is a text, with the edits that made it from the base and are not yet merged.
type revision struct {
	lines  []string
	edits  []Edit
	offset int // from a line of the base to the same line here, after the edits so far
}

func (t text) editsFrom(base text) *revision {
	return &revision{lines: t.lines, edits: compare(base.numbers, t.numbers)}
}

// editsFromEnd makes the opposite choice to editsFrom wherever there is one.
func (t text) editsFromEnd(base text) *revision {
	before, after := slices.Clone(base.numbers), slices.Clone(t.numbers)
	slices.Reverse(before)
	slices.Reverse(after)
	edits := compare(before, after)
	slices.Reverse(edits)
	for i, e := range edits {
		edits[i] = Edit{len(before) - e.End, len(before) - e.Start, len(after) - e.NewEnd, len(after) - e.NewStart}
	}
	return &revision{lines: t.lines, edits: edits}
}

// touches reports whether the next edit starts at or before a line of the base.
func (r *revision) touches(line int) bool { return len(r.edits) > 0 && r.edits[0].Start <= line }

// take passes the next edit, and returns where it ends in the base.
func (r *revision) take() int {
	e := r.edits[0]
	r.edits, r.offset = r.edits[1:], e.NewEnd-e.End
	return e.End
}

func (r *revision) next(otherwise int) int {
	if len(r.edits) == 0 {
		return otherwise
	}
	return r.edits[0].Start
}

func join(base []string, current, wanted *revision) (merged string, clean bool) {
	var out strings.Builder
	write := func(lines []string) {
		for _, line := range lines {
			out.WriteString(line)
		}
	}
	clean = true
	done := 0
	for len(current.edits)+len(wanted.edits) > 0 {
		start := min(current.next(len(base)), wanted.next(len(base)))
		write(base[done:start])

		// One stretch holds all the edits that overlap or have no line between them.
		currentStart, wantedStart := start+current.offset, start+wanted.offset
		var inCurrent, inWanted bool
		for done = start; current.touches(done) || wanted.touches(done); {
			if current.touches(done) {
				done, inCurrent = max(done, current.take()), true
			} else {
				done, inWanted = max(done, wanted.take()), true
			}
		}
		ours := current.lines[currentStart : done+current.offset]
		theirs := wanted.lines[wantedStart : done+wanted.offset]
		if !inWanted {
			write(ours)
			continue
		}
		write(theirs)
		clean = clean && (!inCurrent || slices.Equal(ours, theirs))
	}
	write(base[done:])
	return out.String(), clean
}

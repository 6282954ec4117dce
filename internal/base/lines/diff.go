// Package lines compares and merges texts line by line, in bounded time.
//
// A line includes its ending, so a change of CRLF or of the final newline is a
// change like any other, and joining the lines gives the text back exactly.
package lines

import (
	"slices"
	"strings"
)

// Texts past these limits are not compared.
const (
	MaxBytes = 16 << 20
	maxLines = 500_000
)

// IsText reports whether a file's content can be compared by lines.
func IsText(content string) bool {
	return len(content) <= MaxBytes && strings.IndexByte(content, 0) < 0 && strings.Count(content, "\n") <= maxLines
}

// Split returns the lines of a text.
func Split(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// An Edit replaces the old lines [Start, End) with the new lines [NewStart, NewEnd).
type Edit struct{ Start, End, NewStart, NewEnd int }

// Diff returns the edits that turn one text into another, in order, with at
// least one common line between any two. They are the fewest, unless finding
// those would take too long: then a stretch is replaced whole.
func Diff(before, after []string) []Edit {
	numbers := numbering{}
	return compare(numbers.of(before), numbers.of(after))
}

// A numbering gives equal lines equal numbers, which are quicker to compare.
type numbering map[string]int32

func (n numbering) of(lines []string) []int32 {
	numbers := make([]int32, len(lines))
	for i, line := range lines {
		number, known := n[line]
		if !known {
			number = int32(len(n))
			n[line] = number
		}
		numbers[i] = number
	}
	return numbers
}

// A side is one of the two texts, with a mark on each line that the other lacks.
type side struct {
	lines   []int32
	changed []bool
}

func compare(before, after []int32) []Edit {
	a := side{before, make([]bool, len(before))}
	b := side{after, make([]bool, len(after))}
	markChanges(a, b)
	a.slide(b)
	b.slide(a)

	var edits []Edit
	for i, j := 0, 0; i < len(before) || j < len(after); i, j = i+1, j+1 {
		e := Edit{i, a.endOfRun(i), j, b.endOfRun(j)}
		if e.End > i || e.NewEnd > j {
			edits = append(edits, e)
		}
		i, j = e.End, e.NewEnd
	}
	return edits
}

// endOfRun returns the first unchanged line at or after i.
func (s side) endOfRun(i int) int {
	for i < len(s.changed) && s.changed[i] {
		i++
	}
	return i
}

// startOfRun returns the first of the changed lines that end just before i.
func (s side) startOfRun(i int) int {
	for i > 0 && s.changed[i-1] {
		i--
	}
	return i
}

// slide gives each run of changed lines one fixed place, where repeated lines
// would allow several: opposite a change in the other text if it can be, and
// otherwise as low as it goes. People are used to that choice from git.
func (s side) slide(other side) {
	// faces[n] is whether the other text has a change after its first n unchanged lines.
	faces := make([]bool, 0, len(other.lines)+1)
	for j := 0; j <= len(other.lines); j++ {
		end := other.endOfRun(j)
		faces = append(faces, end > j)
		j = end
	}
	for r := (run{side: s}); r.end < len(s.lines); r.start, r.end, r.unchanged = r.end+1, r.end+1, r.unchanged+1 {
		r.end = s.endOfRun(r.start)
		if r.end > r.start {
			r.place(faces)
		}
	}
}

// A run is the changed lines [start, end) of a side.
type run struct {
	side
	start, end int
	unchanged  int // how many unchanged lines come before it
}

func (r *run) place(faces []bool) {
	facing := -1
	// A run that meets another joins it, and may then have further to go.
	for size := 0; size != r.end-r.start; {
		size = r.end - r.start
		for r.canRise() {
			r.rise()
		}
		for facing = -1; ; r.sink() {
			if faces[r.unchanged] {
				facing = r.end
			}
			if !r.canSink() {
				break
			}
		}
	}
	for facing >= 0 && r.end > facing {
		r.rise()
	}
}

func (r *run) canRise() bool { return r.start > 0 && r.lines[r.start-1] == r.lines[r.end-1] }
func (r *run) canSink() bool { return r.end < len(r.lines) && r.lines[r.start] == r.lines[r.end] }

func (r *run) rise() {
	r.changed[r.start-1], r.changed[r.end-1] = true, false
	r.start, r.end, r.unchanged = r.startOfRun(r.start-1), r.end-1, r.unchanged-1
}

func (r *run) sink() {
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end, r.unchanged = r.start+1, r.endOfRun(r.end), r.unchanged+1
}

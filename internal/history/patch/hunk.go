package patch

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/lines"
	"github.com/grit-mcp/grit/internal/base/text"
)

const contextLines = 3

// A Line is one line of a hunk, with its ending if it has one.
type Line struct {
	Sign byte // ' ', '-' or '+'
	Text string
}

// A Hunk is some edits that lie close together, with the lines around them.
type Hunk struct {
	lines.Edit // the lines that it covers, counted from 0
	Lines      []Line
}

// Header returns the line that starts the hunk in a unified diff.
func (h Hunk) Header() string {
	return fmt.Sprintf("@@ -%s +%s @@", span(h.Start, h.End), span(h.NewStart, h.NewEnd))
}

// Readable returns the lines as inert text, without their endings. A missing
// final newline gets a line of its own, with the sign '\\'. A carriage return
// shows only where the hunk's lines differ in that.
func (h Hunk) Readable() (readable []Line) {
	ending := "\r\n"
	if slices.ContainsFunc(h.Lines, func(l Line) bool { return strings.HasSuffix(l.Text, "\n") && !strings.HasSuffix(l.Text, "\r\n") }) {
		ending = "\n"
	}
	for _, line := range h.Lines {
		content, ended := strings.CutSuffix(line.Text, ending)
		readable = append(readable, Line{line.Sign, text.Escape(content)})
		if !ended {
			readable = append(readable, Line{noNewline[0], noNewline[1:]})
		}
	}
	return readable
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

// Hunks yields the changed lines for a person to read.
func (f *File) Hunks() iter.Seq[Hunk] { return f.hunks(false) }

// hunks stops the context short of a masked line if exact is set, since such a
// line would match nothing in the real file.
func (f *File) hunks(exact bool) iter.Seq[Hunk] {
	return func(yield func(Hunk) bool) {
		// usable counts the unchanged lines, from one onwards in a direction, that can serve as context.
		usable := func(before, after, step, most int) (n int) {
			for n < most && !(exact && (f.before.masked[before+n*step] || f.after.masked[after+n*step])) {
				n++
			}
			return n
		}
		floor := 0
		for edits := f.edits; len(edits) > 0; {
			count := 1
			for ; count < len(edits); count++ {
				last := edits[count-1]
				gap := edits[count].Start - last.End
				if gap > 2*contextLines || usable(last.End, last.NewEnd, 1, gap) < gap {
					break
				}
			}
			first, last := edits[0], edits[count-1]
			above := usable(first.Start-1, first.NewStart-1, -1, min(contextLines, first.Start-floor))
			below := usable(last.End, last.NewEnd, 1, min(contextLines, len(f.before.lines)-last.End))
			h := f.hunk(lines.Edit{Start: first.Start - above, End: last.End + below, NewStart: first.NewStart - above, NewEnd: last.NewEnd + below}, edits[:count])
			if !yield(h) {
				return
			}
			floor, edits = h.End, edits[count:]
		}
	}
}

func (f *File) hunk(covers lines.Edit, edits []lines.Edit) Hunk {
	h := Hunk{Edit: covers}
	add := func(sign byte, texts []string) {
		for _, text := range texts {
			h.Lines = append(h.Lines, Line{sign, text})
		}
	}
	// A line that is a secret in either version is masked in both.
	addContext := func(before, after, count int) {
		for i := range count {
			text := f.before.lines[before+i]
			if f.after.masked[after+i] {
				text = f.after.lines[after+i]
			}
			h.Lines = append(h.Lines, Line{' ', text})
		}
	}
	before, after := covers.Start, covers.NewStart
	for _, e := range edits {
		addContext(before, after, e.Start-before)
		add('-', f.before.lines[e.Start:e.End])
		add('+', f.after.lines[e.NewStart:e.NewEnd])
		before, after = e.End, e.NewEnd
	}
	addContext(before, after, covers.End-before)
	return h
}

// LacksContext reports whether a hunk of the patch ends just above a masked
// line. git takes a hunk with no line below it for the end of the file.
func (f *File) LacksContext() bool {
	for _, e := range f.edits {
		if f.before.masked[e.End] || f.after.masked[e.NewEnd] {
			return true
		}
	}
	return false
}

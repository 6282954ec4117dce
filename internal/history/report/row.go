package report

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/history/patch"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

const (
	maxCompared = 500 // files of one call whose lines are counted
	maxListed   = 100 // files of one call that are named
	maxShown    = 500 // lines of one file's diff
	maxWidth    = 500 // bytes of one line
)

// A row is one call or rollback. All its text is masked and inert.
type row struct {
	ID           ledger.ID
	Time         time.Time
	Outcome      ledger.Outcome
	Tool         string
	Summary      string
	Reason       string
	Findings     string
	UndoneBy     ledger.ID
	PartlyUndone bool

	Changed, Added, Removed int

	Facts    []fact
	Files    []file
	Unlisted int    // files that are not among those
	NoDiff   string // why there is none

	room int // that is left for details
}

type fact struct {
	Name, Text string
	Code       bool
}

// A file is what one call did to one file.
type file struct {
	Path, Kind, Note string
	Added, Removed   int
	Lines            []line
	Cut              int // lines that are left out
}

// A line has a hunk's sign, or '@' for its header.
type line struct{ Sign, Text string }

// Plain reports whether the row has nothing to unfold.
func (w row) Plain() bool { return len(w.Facts) == 0 && w.Changed == 0 && w.NoDiff == "" }

// words returns someone else's text as one short line.
func (r *Report) words(s string, most int) string {
	s = strings.ReplaceAll(r.mask.Text(s), r.project.Root+"/", "")
	return text.Clip(text.Escape(strings.Join(strings.Fields(s), " ")), most)
}

// sizeOf is about how much HTML a text becomes.
func sizeOf(s string) int {
	size := len(s) + 16
	for _, c := range []byte(s) {
		if strings.IndexByte(`<>&"'+`, c) >= 0 {
			size += 4
		}
	}
	return size
}

// fits takes room for a text, if there is enough.
func (w *row) fits(s string, markup int) bool {
	size := sizeOf(s) + markup
	if size > w.room {
		return false
	}
	w.room -= size
	return true
}

func (r *Report) rowOf(e history.Entry, room int) row {
	w := row{
		ID: e.ID, Time: e.Time, Outcome: e.Outcome, UndoneBy: e.UndoneBy, PartlyUndone: e.PartlyUndone, room: room,
		Tool: r.words(history.Title(e.Call), 100), Summary: r.words(history.Summary(e.Call), 240), Reason: r.words(history.Reason(e.Call), 300),
	}
	if e.Kind == ledger.KindRollback {
		w.Tool, w.Summary, _ = strings.Cut(w.Tool, " ")
	}
	var findings []string
	for _, f := range e.Findings {
		findings = append(findings, f.Kind+" "+f.Rule)
	}
	w.Findings = r.words(strings.Join(findings, ", "), 200)
	if hasDetails(e) {
		r.addFiles(&w, e)
		r.addFacts(&w, e)
	}
	return w
}

func (r *Report) addFacts(w *row, e history.Entry) {
	cut := false
	add := func(name, value string, code bool) {
		switch {
		case value == "":
		case w.fits(value, 40):
			w.Facts = append(w.Facts, fact{name, value, code})
		default:
			cut = true
		}
	}
	if w.Reason != "" {
		add("Rule", r.words(e.Rule, 200), false)
	}
	add("Approved by", r.words(e.Approver, 100), false)
	if e.Agent != "default" && e.Agent != e.Client {
		add("Agent", r.words(e.Agent, 100), false)
	}
	for _, move := range e.Refs[:min(len(e.Refs), 5)] {
		add("Git", r.words(fmt.Sprintf("%s: %s → %s", move.Ref, refValue(move.Old), refValue(move.New)), 300), false)
	}
	add("Not covered", r.words(strings.Join(e.NotCovered, "; "), 500), false)
	// The diff of a client's write says all that its arguments and result do.
	if e.Server != "builtin" || e.Tool != "write" || w.Changed == 0 {
		if arguments := r.readable(e.Arguments); arguments != w.Summary {
			add("Arguments", arguments, true)
		}
		add("Result", r.readable(e.Result), true)
	}
	if cut {
		r.LeftOut.Details++
	}
}

func refValue(v string) string {
	switch {
	case v == "":
		return "none"
	case strings.HasPrefix(v, "refs/"):
		return v
	}
	return v[:min(len(v), 12)]
}

func (r *Report) addFiles(w *row, e history.Entry) {
	diff, err := history.DiffOf(r.ctx, r.project, e.Call)
	if err != nil {
		r.addNames(w, e, err)
		return
	}
	marks := map[string]string{}
	for _, c := range e.Changes {
		if mark := history.Marks(c); mark != "" {
			marks[c.Path] = mark
		}
	}
	paths, compared := diff.Paths(), 0
	for f, err := range diff.Files(r.mask) {
		if err != nil {
			w.NoDiff = r.words(err.Error(), 300)
			r.LeftOut.Diffs++
			break
		}
		w.Added += f.Added
		w.Removed += f.Removed
		r.countFile(e, f.Path, f.Added, f.Removed)
		r.addFile(w, f, marks[f.Path])
		compared++
		if compared == maxCompared {
			break
		}
	}
	for _, path := range paths[min(compared, len(paths)):] {
		r.countFile(e, r.mask.Text(path), 0, 0)
		r.LeftOut.Uncounted++
	}
	w.Changed = len(paths)
	w.Unlisted = max(w.Changed-len(w.Files), 0)
	r.LeftOut.Files += w.Unlisted
}

// addNames lists what the ledger says of a call whose snapshot cannot be read.
func (r *Report) addNames(w *row, e history.Entry, cause error) {
	w.NoDiff = r.words(cause.Error(), 300)
	if errors.Is(cause, snap.ErrPruned) {
		w.NoDiff = "its snapshot has been pruned"
	}
	r.LeftOut.Diffs++
	for _, c := range e.Changes {
		path := r.mask.Text(c.Path)
		r.countFile(e, path, 0, 0)
		f := file{Path: pathText(path), Kind: r.words(c.Kind, 16), Note: history.Marks(c)}
		if len(w.Files) < maxListed && w.fits(f.Path, 150) {
			w.Files = append(w.Files, f)
		}
	}
	w.Changed, w.Unlisted = len(e.Changes), len(e.Changes)-len(w.Files)
	r.LeftOut.Files += w.Unlisted
}

func pathText(path string) string { return text.Clip(text.Escape(path), 300) }

func (r *Report) addFile(w *row, p *patch.File, marks string) {
	f := file{Path: pathText(p.Path), Kind: string(snap.Modified), Added: p.Added, Removed: p.Removed, Note: describe(p, marks)}
	switch {
	case !p.Before.Exists:
		f.Kind = string(snap.Created)
	case !p.After.Exists:
		f.Kind = string(snap.Deleted)
	}
	// The first name is always given, as a row would say little without it.
	if len(w.Files) == maxListed || !w.fits(f.Path, 250) && len(w.Files) > 0 {
		return
	}
	if r.mask.Withholds(p.Path) {
		f.Note = "not shown, as no tool may read it"
		w.Files = append(w.Files, f)
		return
	}
	add := func(sign, content string) {
		if len(content) > maxWidth {
			content = text.Clip(content, maxWidth)
			r.LeftOut.Shortened++
		}
		if f.Cut == 0 && len(f.Lines) < maxShown && w.fits(content, 0) {
			f.Lines = append(f.Lines, line{sign, content})
		} else if sign != "@" {
			f.Cut++
		}
	}
	for h := range p.Hunks() {
		add("@", h.Header())
		for _, l := range h.Readable() {
			add(string(l.Sign), l.Text)
		}
	}
	r.LeftOut.Lines += f.Cut
	w.Files = append(w.Files, f)
}

// describe says what a file's lines cannot.
func describe(p *patch.File, marks string) string {
	var notes []string
	if marks != "" {
		notes = append(notes, marks)
	}
	switch {
	case p.Before.Missing || p.After.Missing:
		notes = append(notes, fmt.Sprintf("too large to compare, %s to %s bytes", number(int(p.Before.Size)), number(int(p.After.Size))))
	case p.Binary:
		notes = append(notes, fmt.Sprintf("binary, %s to %s bytes", number(int(p.Before.Size)), number(int(p.After.Size))))
	}
	if p.Before.Exists && p.After.Exists && p.Before.Mode != p.After.Mode {
		notes = append(notes, fmt.Sprintf("mode %v to %v", p.Before.Mode, p.After.Mode))
	}
	if (p.Before.Mode | p.After.Mode).Type() != 0 {
		notes = append(notes, "a link")
	}
	if p.Masked {
		notes = append(notes, "a secret is masked")
	}
	return strings.Join(notes, "; ")
}

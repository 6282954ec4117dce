package report

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

const (
	maxFiles   = 20_000 // different ones that are counted
	maxChoices = 200    // tools in the filter
	maxNotable = 50     // rows in each list at the top
	maxTable   = 200    // files in the table at the top
)

// An Overview is the opening of the page. Each of its parts has a fixed bound.
type Overview struct {
	Project, Version string
	Made             time.Time

	First, Last     time.Time
	FirstID, LastID ledger.ID
	Prompts, Calls  int
	Added, Removed  int
	MoreFiles       bool // than are counted
	Undone          int  // calls

	Denied, Held, Flagged, Rollbacks list

	Chain   Chain
	LeftOut LeftOut

	files           map[string]*fileTotal
	tools, outcomes map[string]bool
	clients         map[string]bool
}

// A list is the first of some notable rows, and how many there are in all.
type list struct {
	Rows  []notable
	Count int
}

type notable struct {
	ID                    ledger.ID
	Linked                bool
	Tool, Summary, Remark string
}

// More returns how many rows are not listed.
func (l list) More() int { return l.Count - len(l.Rows) }

func (l *list) add(w row, linked bool, remark string) {
	l.Count++
	if len(l.Rows) < maxNotable {
		l.Rows = append(l.Rows, notable{w.ID, linked, w.Tool, w.Summary, remark})
	}
}

type fileTotal struct {
	Path                  string
	Calls, Added, Removed int
	Standing              bool // some call's change to it is not undone
}

// LeftOut counts what the page does not have.
type LeftOut struct {
	Entries    int    // prompts and calls
	Details    int    // calls without their arguments or result
	Files      int    // names of changed files
	Lines      int    // of diffs
	Shortened  int    // lines that are cut at the right
	Diffs      int    // calls whose snapshot could not be read
	Uncounted  int    // changes whose lines are in no total
	Unreadable string // why the ledger could not be read to its end
}

// Notes says what is left out, if anything is.
func (l LeftOut) Notes() (notes []string) {
	add := func(n int, noun, format string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf(format, counted(n, noun)))
		}
	}
	if l.Unreadable != "" {
		notes = append(notes, "all that follows a record that cannot be read: "+l.Unreadable)
	}
	add(l.Entries, "call", "%s or prompts, which the totals still count")
	add(l.Diffs, "call", "the diffs of %s whose snapshots are pruned or damaged")
	add(l.Details, "call", "the arguments or results of %s")
	add(l.Files, "changed file", "the names and diffs of %s")
	add(l.Lines, "line", "%s of diffs")
	add(l.Shortened, "very long line", "the ends of %s")
	add(l.Uncounted, "change", "from the totals, the lines of %s in calls that changed very many files")
	return notes
}

func newOverview(project, version string, now time.Time) Overview {
	return Overview{
		Project: project, Version: version, Made: now,
		files: map[string]*fileTotal{}, tools: map[string]bool{}, outcomes: map[string]bool{}, clients: map[string]bool{},
	}
}

func addChoice(choices map[string]bool, name string) {
	if name != "" && len(choices) < maxChoices {
		choices[name] = true
	}
}

func (r *Report) count(e history.Entry) {
	if r.FirstID == 0 {
		r.First, r.FirstID = e.Time, e.ID
	}
	r.Last, r.LastID = e.Time, e.ID
	switch e.Kind {
	case ledger.KindPrompt:
		r.Prompts++
		addChoice(r.clients, r.words(e.Client, 40))
	case ledger.KindCall:
		r.Calls++
		if e.UndoneBy != 0 {
			r.Undone++
		}
	}
}

func (r *Report) countRow(e history.Entry, w row, shown bool) {
	o := &r.Overview
	if shown {
		addChoice(o.tools, w.Tool)
		addChoice(o.outcomes, text.Clip(text.Escape(string(w.Outcome)), 20))
	} else {
		o.LeftOut.Entries++
	}
	switch {
	case e.Kind == ledger.KindRollback:
		remark := counted(w.Changed, "file")
		if len(e.UndoesAll) > 0 && r.byPrompt[e.UndoesAll[0]] != nil {
			remark += ": " + r.byPrompt[e.UndoesAll[0]].Text
		}
		o.Rollbacks.add(w, shown, cmp.Or(w.Reason, remark))
	case e.Outcome == ledger.Denied, e.Outcome == ledger.Refused:
		o.Denied.add(w, shown, w.Reason)
	case e.Outcome == ledger.Held:
		o.Held.add(w, shown, w.Reason)
	case e.Decision == ledger.DecisionWouldDeny, w.Findings != "":
		o.Flagged.add(w, shown, cmp.Or(w.Reason, w.Findings))
	}
}

// countFile adds a call's change to the totals. Those of rollbacks would count the same lines twice.
func (o *Overview) countFile(e history.Entry, path string, added, removed int) {
	if e.Kind != ledger.KindCall {
		return
	}
	o.Added += added
	o.Removed += removed
	path = pathText(path)
	total := o.files[path]
	if total == nil {
		if len(o.files) == maxFiles {
			o.MoreFiles = true
			return
		}
		total = &fileTotal{Path: path}
		o.files[path] = total
	}
	total.Calls++
	total.Added += added
	total.Removed += removed
	total.Standing = total.Standing || e.UndoneBy == 0
}

// FileCount returns how many different files the calls changed.
func (o *Overview) FileCount() int { return len(o.files) }

// Files returns those with the most changed lines, by path.
func (o *Overview) Files() []*fileTotal {
	byPath := func(a, b *fileTotal) int { return strings.Compare(a.Path, b.Path) }
	files := slices.SortedFunc(maps.Values(o.files), func(a, b *fileTotal) int {
		return cmp.Or(b.Added+b.Removed-a.Added-a.Removed, byPath(a, b))
	})
	files = files[:min(len(files), maxTable)]
	slices.SortFunc(files, byPath)
	return files
}

// Tools returns the choices of the filter by tool.
func (o *Overview) Tools() []string { return slices.Sorted(maps.Keys(o.tools)) }

// Outcomes returns the choices of the filter by outcome.
func (o *Overview) Outcomes() []string { return slices.Sorted(maps.Keys(o.outcomes)) }

// Clients names the clients whose prompts are on the page.
func (o *Overview) Clients() string { return strings.Join(slices.Sorted(maps.Keys(o.clients)), ", ") }

// Span says from when to when the entries go.
func (o *Overview) Span() string {
	const day = "Mon 2 Jan 2006, "
	first, last := o.First.Local(), o.Last.Local()
	switch {
	case first.Format(day+"15:04") == last.Format(day+"15:04"):
		return first.Format(day + "15:04 MST")
	case first.Format(day) == last.Format(day):
		return first.Format(day+"15:04") + " to " + last.Format("15:04 MST")
	}
	return first.Format(day+"15:04") + " to " + last.Format(day+"15:04 MST")
}

// A Chain is the result of checking the whole ledger.
type Chain struct {
	Verifies bool
	Text     string
	Signer   string
}

func checkChain(p *project.Project) Chain {
	found, err := ledger.Verify(p.Path(), p.Keys(), ledger.Trust{})
	if errors.Is(err, ledger.ErrNoChain) {
		return Chain{Text: "Nothing has been recorded in this project."}
	}
	if err != nil {
		return Chain{Text: text.Clip(text.Escape(err.Error()), 500) + ". What follows may have been altered."}
	}
	words := fmt.Sprintf("%s, signed up to record %d.", counted(int(found.Records), "record"), found.Signed)
	if len(found.Unsigned) > 0 {
		words += fmt.Sprintf(" Some, from record %d on, were not signed by the process that wrote them.", found.Unsigned[0].From)
	}
	if found.Restarted {
		words += " It replaces an earlier chain, and says nothing of that one's records."
	}
	if !found.OwnKey {
		words += " It was not signed by this machine's key alone."
	}
	return Chain{Verifies: true, Text: words, Signer: strings.Join(found.Signers, ", ")}
}

func functions() template.FuncMap {
	return template.FuncMap{
		"number": number, "counted": counted,
		"clock": func(t time.Time) string { return t.Local().Format("15:04:05") },
		"date":  func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04") },
	}
}

// number writes a count with a comma between its thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

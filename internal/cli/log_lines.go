package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/ledger"
)

// A logPrinter prints entries as they come, each call under its prompt.
type logPrinter struct {
	out       *pager
	log       *history.Log
	filter    history.Filter
	root      string
	mask      func(string) string
	json, all bool

	listed bool
	prompt ledger.ID     // of the group that is open, or 0
	read   history.Entry // the first of the reads that wait to be counted
	folded int
}

func (p *logPrinter) printAll() error {
	for e, err := range p.log.Entries() {
		if err == nil {
			err = p.print(e)
		}
		if err != nil {
			return err
		}
	}
	return p.flush()
}

func (p *logPrinter) print(e history.Entry) error {
	switch {
	case p.json && e.Kind == ledger.KindPrompt:
		return nil
	case p.json:
		return writeJSON(p.out, newLogEntry(e, p.mask))
	case e.Kind == ledger.KindPrompt:
		p.openGroup(e, "")
	case e.Prompt == p.prompt:
	case e.Prompt == 0:
		p.separate()
		p.prompt = 0
	default:
		p.openGroup(p.log.Prompt(e.Prompt), p.continuation())
	}
	p.listed = true
	switch {
	case e.Kind == ledger.KindPrompt:
	case history.IsPlainRead(e.Call) && !p.all && !p.filter.Narrow():
		if p.folded == 0 {
			p.read = e
		}
		p.folded++
	default:
		p.printReads()
		p.printLine(e, p.describe(e))
	}
	return p.out.err
}

// continuation marks a prompt that heads more calls after something else has come between.
func (p *logPrinter) continuation() string {
	if p.listed && !p.filter.Narrow() {
		return "  (continued)"
	}
	return ""
}

func (p *logPrinter) flush() error {
	p.printReads()
	return p.out.flush()
}

func (p *logPrinter) separate() {
	p.printReads()
	if p.listed {
		fmt.Fprintln(p.out)
	}
}

func (p *logPrinter) openGroup(prompt history.Entry, note string) {
	p.separate()
	p.prompt = prompt.ID
	heading := color.New(color.Bold).Sprint(text.Escape(promptLabel(prompt.Call, p.mask)))
	fmt.Fprintf(p.out, "%s  %s  %s  %s%s%s\n", color.YellowString("%6d", prompt.ID), clock(prompt.Time), color.YellowString("%-11s", "prompt"), heading, note, undoneMark(prompt))
}

// promptLabel gives a prompt's client and text on one line.
func promptLabel(prompt *ledger.Call, mask func(string) string) string {
	label := prompt.Client
	if words := oneLine(mask(prompt.Summary)); words != "" {
		label += ` "` + words + `"`
	}
	return strings.TrimSpace(label)
}

func (p *logPrinter) printReads() {
	switch {
	case p.folded == 1:
		p.printLine(p.read, p.describe(p.read))
	case p.folded > 1:
		p.printLine(p.read, history.Title(p.read.Call)+"  "+counted(p.folded, "read"))
	}
	p.folded = 0
}

func (p *logPrinter) printLine(e history.Entry, description string) {
	indent := ""
	if e.Prompt != 0 {
		indent = "  "
	}
	fmt.Fprintf(p.out, "%6d  %s  %s  %s%s%s\n", e.ID, clock(e.Time), paintOutcome(e.Outcome, 11), indent, text.Escape(description), undoneMark(e))
}

func undoneMark(e history.Entry) string {
	switch {
	case e.RolledBack:
		return color.CyanString("  (rolled back)")
	case e.UndoneBy != 0:
		return color.CyanString("  (undone by %d)", e.UndoneBy)
	case e.PartlyUndone:
		return color.CyanString("  (partly undone)")
	}
	return ""
}

// describe fits a call on a line.
func (p *logPrinter) describe(e history.Entry) string {
	parts := []string{text.Clip(history.Title(e.Call), 100)}
	if e.Agent != "" && e.Agent != "default" && e.Agent != e.Client {
		parts[0] += " by " + e.Agent
	}
	// A path that the rest of the line gives is not worth its room.
	summary := strings.TrimPrefix(oneLine(p.mask(history.Summary(e.Call))), p.root+"/")
	repeats := strings.HasPrefix(e.Reason, summary+" ") && e.Step == "path" || slices.ContainsFunc(e.Changes, func(c ledger.Change) bool { return c.Path == summary })
	if summary != "" && !repeats {
		parts = append(parts, text.Clip(summary, 100))
	}
	if why := history.Reason(e.Call); why != "" {
		parts = append(parts, text.Clip(why, 200))
	}
	if target := history.Checkout(e.Call); target != "" && !p.all && p.filter.Paths.All() {
		parts = append(parts, fmt.Sprintf("checked out %s: %s", target, counted(len(e.Changes), "change")))
	} else if len(e.Changes) > 0 {
		parts = append(parts, p.listChanges(e.Changes))
	}
	var findings []string
	for _, f := range e.Findings {
		findings = append(findings, f.Kind+" "+f.Rule)
	}
	if findings != nil {
		parts = append(parts, "["+text.Clip(strings.Join(findings, ", "), 200)+"]")
	}
	return strings.Join(parts, "  ")
}

// listChanges names a few. Those asked about come first, then the marked ones, which are what a reader must not miss.
func (p *logPrinter) listChanges(changes []ledger.Change) string {
	const most = 3
	rank := func(c ledger.Change) int {
		switch {
		case !p.filter.Paths.All() && p.filter.Paths.Holds(c.Path):
			return 0
		case history.Marks(c) != "":
			return 1
		}
		return 2
	}
	var labels []string
	for place := range 3 {
		for _, change := range changes {
			if len(labels) < most && rank(change) == place {
				labels = append(labels, changeLabel(change))
			}
		}
	}
	if more := len(changes) - len(labels); more > 0 {
		labels = append(labels, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(labels, ", ")
}

func changeLabel(c ledger.Change) string {
	if marks := history.Marks(c); marks != "" {
		return c.Kind + " " + c.Path + " (" + marks + ")"
	}
	return c.Kind + " " + c.Path
}

func paintOutcome(o ledger.Outcome, width int) string {
	padded := fmt.Sprintf("%-*s", width, text.Escape(string(o)))
	switch o {
	case ledger.OK:
		return color.GreenString("%s", padded)
	case ledger.Rollback:
		return color.CyanString("%s", padded)
	case ledger.Denied, ledger.Refused, ledger.Error:
		return color.RedString("%s", padded)
	}
	return color.YellowString("%s", padded)
}

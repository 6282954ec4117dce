package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollback",
		Usage:     "undo a call; the id \"last\" is the newest that changed a file",
		ArgsUsage: "ID [PATH…]",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "and-later", Usage: "put the project back as it was before the call"},
			&cli.BoolFlag{Name: "dry-run", Usage: "say what would change, and touch nothing"},
			&cli.BoolFlag{Name: "force", Usage: "also replace later changes, which are stored first"},
			jsonFlag(),
		},
		Action: rollback,
	}
}

// rollback reads no policy: a snapshot carries its own scope, so a broken policy cannot stop an undo.
func rollback(c *cli.Context) error {
	if err := wantArgs(c, 1, math.MaxInt); err != nil {
		return err
	}
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	endOpenCalls(c, p, false)
	how := snap.Rollback{AndLater: c.Bool("and-later"), DryRun: c.Bool("dry-run"), Force: c.Bool("force")}
	for _, path := range c.Args().Tail() {
		if path == "" {
			return usagef(c, "a path is empty") // an unset variable must not mean the whole folder
		}
		path, err = filepath.Abs(path)
		if err != nil {
			return err
		}
		how.Paths = append(how.Paths, path)
	}
	target, err := rollbackTarget(p, c.Args().First(), how.AndLater)
	if err != nil {
		return err
	}

	done := rolledBack{project: p, target: target, how: how, git: adviseOnGit(p, target, how)}
	if how.DryRun {
		done.report, err = p.Store().Rollback(c.Context, target.Window, how)
	} else {
		record := ledger.Record{Undoes: target.ID}
		if how.AndLater && how.Paths == nil {
			record.Detail = history.AndLater
		}
		done.report, done.id, err = p.RecordRollback(record, func(starting func(string) error) (snap.Report, error) {
			how.Starting = starting
			return p.Store().Rollback(c.Context, target.Window, how)
		})
	}
	err = errors.Join(err, p.Close())
	clearProgress()

	switch {
	case err != nil && !errors.Is(err, snap.ErrConflict) && done.report.Changes == nil:
	case c.Bool("json"):
		err = errors.Join(err, done.printJSON())
	default:
		done.print()
	}
	return err
}

// rollbackTarget returns the call or rollback whose window is to be undone.
func rollbackTarget(p *project.Project, id string, andLater bool) (*ledger.Call, error) {
	call, err := p.Chain().Find(id)
	switch {
	case err != nil:
		return nil, err
	case call.Outcome == ledger.Running:
		return nil, hint.With(fmt.Errorf("call %d is still running", call.ID), "wait for it, or cancel it in the client; `grit pause` stops further calls")
	case call.Window != "" && call.Outcome != ledger.Denied: // a failed disk may have left its window open
		return call, nil
	case andLater:
		for later, err := range p.Chain().Calls(call.ID) {
			if err != nil || later.Window != "" {
				return later, err
			}
		}
	}
	why := "its tool does not mutate"
	if slices.Contains([]ledger.Outcome{ledger.Denied, ledger.Held, ledger.Simulated}, call.Outcome) {
		why = "it never ran"
	} else if call.Mutates {
		why = `its tool has snapshot = "none"`
	}
	next := "`grit log` shows what each call changed"
	if command := adviseOnGit(p, call, snap.Rollback{}).command; command != "" {
		next = "to put back what it moved in the repository, run: " + command
	}
	return nil, hint.With(fmt.Errorf("call %d has no snapshot: %s", call.ID, why), "%s", next)
}

type rolledBack struct {
	project *project.Project
	target  *ledger.Call
	how     snap.Rollback
	git     gitAdvice
	report  snap.Report
	id      ledger.ID // 0 if it did not start
}

// uncovered adds git's state, which can change out of sight of the snapshot, and which people expect an undo to include.
func (r rolledBack) uncovered() []snap.Note {
	notes := slices.Clone(r.report.Uncovered)
	if _, err := os.Lstat(filepath.Join(r.project.Root, ".git")); err == nil {
		notes = slices.DeleteFunc(notes, func(n snap.Note) bool { return n.Path == ".git" })
		if !slices.ContainsFunc(r.report.Changes, func(c snap.Change) bool { return filepath.Dir(c.Path) == ".git" }) {
			notes = append(notes, snap.Note{Path: ".git", Reason: "git's own state: commits, branches and the index stay"})
		}
	}
	return notes
}

func (r rolledBack) print() {
	restore, remove, overrode := "restored", "removed", "overrode"
	if r.how.DryRun {
		restore, remove, overrode = "would restore", "would remove", "would override"
	}
	if len(r.report.Conflicts) > 0 && !r.how.Force || len(r.report.InUse) > 0 {
		for _, n := range r.report.Conflicts {
			notef("conflict: %s (%s)", n.Path, n.Reason)
		}
		return
	}
	for _, n := range r.report.Conflicts {
		sayf("%s %s (%s)", overrode, n.Path, n.Reason)
	}
	for _, c := range r.report.Changes {
		if c.Kind == snap.Deleted {
			sayf("%s %s%s", remove, c.Path, restoredMarks(c))
		} else {
			sayf("%s %s%s", restore, c.Path, restoredMarks(c))
		}
	}
	for _, c := range r.report.Remaining {
		if c.Kind == snap.Created && c.After.Mode.IsDir() && r.how.Paths == nil {
			sayf("kept %s (it holds other files)", c.Path)
		}
	}
	for _, n := range r.report.Uncovered {
		if n.Path != ".git" {
			sayf("not covered: %s (%s)", n.Path, n.Reason)
		}
	}
	defer r.git.print()
	for _, n := range r.report.Warnings {
		notef("%s: %s", n.Path, n.Reason)
	}
	switch {
	case len(r.report.Changes) == 0 && len(r.report.Warnings) > 0:
		sayf("nothing was rolled back")
		return
	case len(r.report.Changes)+len(r.target.Changes)+len(r.report.Remaining) == 0 && r.target.Kind == ledger.KindCall && !r.how.AndLater:
		sayf("nothing to undo: call %d changed no covered file", r.target.ID)
		if r.target.Refs == nil {
			sayf("whatever it did elsewhere stays; to cover a file outside the project, such as a database, list it in files under [servers.%s]", r.target.Server)
		}
		return
	case len(r.report.Changes) == 0:
		sayf("nothing to undo: the files are as they were before %d", r.target.ID)
		return
	case r.id != 0:
		sayf("rolled back %d (%s); `grit rollback %d` undoes this", r.target.ID, history.Title(r.target), r.id)
	}
	if r.report.Shared {
		notef("others could write while call %d ran, so some of these changes may have been theirs", r.target.ID)
	}
}

func (r rolledBack) printJSON() error {
	var id string
	if r.id != 0 {
		id = r.id.String()
	}
	return printJSON(struct {
		ID         string          `json:"id"`
		Undoes     string          `json:"undoes"`
		DryRun     bool            `json:"dry_run"`
		Shared     bool            `json:"shared"`
		Changes    []ledger.Change `json:"changes"`
		Conflicts  []jsonNote      `json:"conflicts"`
		Remaining  []ledger.Change `json:"remaining"`
		NotCovered []jsonNote      `json:"not_covered"`
		Warnings   []jsonNote      `json:"warnings"`
		GitCommand string          `json:"git_command,omitzero"`
	}{id, r.target.ID.String(), r.how.DryRun, r.report.Shared, project.Changes(r.report.Changes),
		jsonNotes(r.report.Conflicts), project.Changes(r.report.Remaining), jsonNotes(r.uncovered()), jsonNotes(r.report.Warnings), r.git.command})
}

type jsonNote struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func jsonNotes(notes []snap.Note) (out []jsonNote) {
	for _, n := range notes {
		out = append(out, jsonNote(n))
	}
	return out
}

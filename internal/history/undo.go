package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/history/repo"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// Options say what an undo or a redo takes, and how.
type Options struct {
	Choice
	DryRun bool

	// Force goes on past a moved HEAD, takes uncertain changes too, and resolves
	// each conflict for the older lines. What it replaces is stored.
	Force bool

	// TakeUncertain asks whether changes that may be someone else's are to go back too.
	TakeUncertain func(paths []string) (bool, error)
}

// A Result is what an undo or a redo did, or would do.
type Result struct {
	*Selection
	ID           ledger.ID    // of its record; 0 if it did not start
	Finishes     *ledger.Call // the interrupted undo or redo that it completes
	RedonePrompt *ledger.Call // for a redo, the prompt that the undo had taken

	Changes   []snap.Change // Before is what it found, and After what it left
	Merged    []string      // paths whose later edits were kept
	Conflicts []snap.Note   // with Force, these were overridden
	Left      []snap.Note   // changes that stay, though the rest went back
	Uncertain []string      // the paths in Left that Force would take
	Uncovered []snap.Note
	Warnings  []snap.Note // what could not be put back, such as an owner, or could not be checked
	Staged    []string    // paths whose copy in git's index still has the change
	Committed bool        // a commit has been made since the calls began
}

// Undo takes back the chosen calls as one rollback, and keeps later edits. It
// does all of that or none, and one that is killed is finished by the next.
// With snap.ErrConflict the result names the paths.
func Undo(ctx context.Context, p *project.Project, how Options) (*Result, error) {
	c := newChooser(ctx, p, how.Choice)
	defer c.stop()
	u := &undoing{chooser: c, how: how, record: ledger.Record{Name: undoName, Partial: !how.Paths.All()}}
	choose := c.inRange
	if how.Range.IsZero() {
		choose = c.newest
	}
	s, err := choose()
	if err != nil {
		return nil, err
	}
	stopped, plan, err := u.unfinished(func(r *ledger.Call) bool { return u.comesFirst(r, s) })
	switch {
	case err != nil:
		return nil, err
	case stopped != nil && stopped.Name == redoName:
		return nil, hint.With(fmt.Errorf("redo %d was interrupted", stopped.ID), "run `grit redo` to finish it first")
	case stopped != nil:
		return u.finish(stopped, plan)
	case how.Range.IsZero():
		s, err = c.amongOverlapping(s)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(s.Entries) == 0 && how.Conversation != "":
		return nil, c.nothing()
	case s.running != nil && how.Conversation == "": // an agent's own call is running, of course
		return nil, hint.With(fmt.Errorf("call %d is still running", s.running.ID), "wait for it, or cancel it in the client; `grit pause` stops further calls")
	case len(s.Entries) == 0:
		return nil, hint.With(fmt.Errorf("%w: no covered file changed there", ErrNothing), "`grit log` shows what each call changed")
	}
	return u.takeBack(s)
}

// An undoing is one undo or redo under way.
type undoing struct {
	*chooser
	how    Options
	record ledger.Record
	result Result
	inUse  bool // a file is in conflict because it is open
}

// comesFirst reports whether an interrupted rollback must be finished before s is taken.
func (u *undoing) comesFirst(stopped *ledger.Call, s *Selection) bool {
	if u.Range.IsZero() {
		return u.isCallers(stopped) && stopped.ID > s.Entries[len(s.Entries)-1].ID
	}
	return slices.ContainsFunc(s.Entries, func(e *ledger.Call) bool { return slices.Contains(named(stopped), e.ID) })
}

// unfinished returns the newest undo or redo, of those read and wanted, that may have changed only some of its files.
func (u *undoing) unfinished(wanted func(*ledger.Call) bool) (*ledger.Call, changes, error) {
	for _, stopped := range u.undone.stopped {
		if !wanted(stopped) {
			continue
		}
		if stopped.Outcome == ledger.Running {
			return nil, nil, hint.With(fmt.Errorf("%s %d is still running", stopped.Name, stopped.ID), "wait for it")
		}
		// One that failed, and put everything back as it found it, has no changes.
		plan, _, err := measured(u.ctx, u.project, stopped, Paths{})
		if err != nil || len(plan) > 0 {
			return stopped, plan, err
		}
	}
	return nil, nil, nil
}

// finish carries out the rest of an interrupted rollback's plan. To go through
// with a change is to take back its opposite, which passes over what is done.
func (u *undoing) finish(stopped *ledger.Call, plan changes) (*Result, error) {
	u.record = ledger.Record{
		Name: stopped.Name, Summary: stopped.Summary, Partial: stopped.Partial, Conversation: stopped.Conversation,
		Undoes: stopped.Undoes, UndoesAll: stopped.UndoesAll, Finishes: stopped.ID,
	}
	u.result.Selection, u.result.Finishes = &Selection{Entries: []*ledger.Call{stopped}}, stopped
	_, whole, err := u.withEarlierAttempts(stopped)
	if err != nil {
		return nil, err
	}
	var opposite []snap.Change
	for _, c := range plan {
		opposite = append(opposite, between(c.Path, c.After, c.Before))
	}
	if err := u.checkHead(stopped); err != nil {
		return nil, err
	}
	return &u.result, u.revert(snap.Revert{Changes: opposite, Window: stopped.Window, Always: true}, whole.joined())
}

// withEarlierAttempts returns a rollback after the interrupted ones that it finished, and what they changed together.
func (u *undoing) withEarlierAttempts(last *ledger.Call) (attempts []*ledger.Call, all changes, err error) {
	attempts = []*ledger.Call{last}
	for attempts[0].Finishes != 0 && attempts[0].Finishes < attempts[0].ID {
		earlier, err := findEntry(u.project.Chain(), attempts[0].Finishes)
		if err != nil {
			return nil, nil, err
		}
		attempts = slices.Insert(attempts, 0, earlier)
	}
	latest := map[string]int{}
	for _, attempt := range attempts {
		plan, _, err := measured(u.ctx, u.project, attempt, Paths{})
		if err != nil {
			return nil, nil, err
		}
		for _, c := range plan {
			i, planned := latest[c.Path]
			switch {
			case !planned:
				latest[c.Path], all = len(all), append(all, c)
			case !all[i].After.Equal(c.After): // the file was edited between the attempts, so the earlier one never reached it
				all[i] = c
			}
		}
	}
	return attempts, all, nil
}

func (u *undoing) takeBack(s *Selection) (*Result, error) {
	u.result.Selection = s
	first := s.Entries[0]
	if err := u.checkHead(first); err != nil {
		return nil, err
	}
	taken, err := u.decideUncertain(s.changes)
	if err != nil {
		return nil, err
	}
	u.describe(s)
	net := taken.joined()
	// git takes as long to read a large index as the whole rollback does, so the two run side by side.
	staged := make(chan map[string]string, 1)
	go func() { staged <- repo.Staged(u.ctx, u.project.Root, pathsOf(net)) }()
	// If a person has taken the changes back by hand, the record still lets the next undo go further.
	how := snap.Revert{Changes: net, Window: first.Window, Always: u.Range.IsZero() && len(u.result.Uncertain) == 0}
	if err := u.revert(how, nil); err != nil {
		return &u.result, err
	}
	u.result.Staged, err = stillStaged(u.ctx, u.project, net, u.result.Changes, <-staged)
	return &u.result, err
}

// describe fills in the record, and what the snapshots did not cover.
func (u *undoing) describe(s *Selection) {
	r := &u.record
	r.Summary, r.Undoes, r.Conversation = s.Name(), s.Entries[0].ID, s.Entries[0].Conversation
	if s.Prompt != nil {
		r.UndoesAll = append(r.UndoesAll, s.Prompt.ID)
	}
	for _, e := range s.Entries {
		r.UndoesAll = append(r.UndoesAll, e.ID)
		if e.Conversation != r.Conversation {
			r.Conversation = ""
		}
	}
	notes := slices.DeleteFunc(s.uncovered, func(n snap.Note) bool { return n.Path == ".git" })
	slices.SortFunc(notes, func(a, b snap.Note) int { return strings.Compare(a.Path, b.Path) })
	u.result.Uncovered = slices.Compact(notes)
}

func (u *undoing) decideUncertain(all changes) (changes, error) {
	paths := all.uncertain()
	if len(paths) == 0 || u.how.Force {
		return all, nil
	}
	take, err := u.how.TakeUncertain(paths)
	if take || err != nil {
		return all, err
	}
	u.result.Uncertain = paths
	for _, path := range paths {
		u.result.Left = append(u.result.Left, snap.Note{Path: path, Reason: "uncertain: something else may have changed it"})
	}
	return all.certain(), nil
}

// revert runs the rollback, and again without the git-ignored files that stop it.
// If it finishes an earlier one, whole is what the two change together.
func (u *undoing) revert(how snap.Revert, whole []snap.Change) error {
	how.DryRun, how.Force = u.how.DryRun, u.how.Force
	for {
		err := u.attempt(how, whole)
		if !errors.Is(err, snap.ErrConflict) {
			return err
		}
		rest := u.leaveIgnored(how.Changes)
		switch {
		case len(rest) < len(how.Changes):
			how.Changes = rest
		case u.inUse:
			return hint.With(err, "stop what has the file open, or name the other paths after --")
		default:
			return hint.With(err, "name the other paths after --, or pass --force: the older lines then win, and what they replace is stored")
		}
	}
}

func (u *undoing) attempt(how snap.Revert, whole []snap.Change) (err error) {
	run := func(starting func(window string) error) (snap.Report, error) {
		how.Starting = starting
		report, merged, err := u.project.Store().Revert(u.ctx, how)
		if whole != nil && err == nil {
			report.Changes = whole
		}
		u.result.Changes, u.result.Merged, u.result.Conflicts = report.Changes, merged, report.Conflicts
		u.result.Warnings, u.inUse = report.Warnings, len(report.InUse) > 0
		for _, c := range report.Remaining {
			if err == nil && c.After.Mode.IsDir() {
				u.result.Left = append(u.result.Left, snap.Note{Path: c.Path, Reason: "it holds other files"})
			}
		}
		return report, err
	}
	if how.DryRun {
		_, err = run(nil)
		return err
	}
	_, u.result.ID, err = u.project.RecordRollback(u.record, run)
	if err != nil || len(u.result.Changes) == 0 {
		return err
	}
	return leaveNotices(u.project.Chain(), u.result.Entries, u.result.ID)
}

// leaveIgnored returns the changes less those of git-ignored files that are in conflict.
func (u *undoing) leaveIgnored(list []snap.Change) []snap.Change {
	var paths []string
	for _, n := range u.result.Conflicts {
		paths = append(paths, n.Path)
	}
	ignored := repo.Ignored(u.ctx, u.project.Root, paths)
	databases := map[string]bool{}
	for _, n := range u.result.Conflicts {
		if ignored[n.Path] {
			databases[databaseOf(n.Path)] = true
			u.result.Left = append(u.result.Left, snap.Note{Path: n.Path, Reason: "git ignores it; " + n.Reason})
		}
	}
	return slices.DeleteFunc(slices.Clone(list), func(c snap.Change) bool { return databases[databaseOf(c.Path)] })
}

// databaseOf returns the SQLite database that a file may be part of, or else the file. Its parts stay or go together.
func databaseOf(path string) string {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		if database, found := strings.CutSuffix(path, suffix); found {
			return database
		}
	}
	return path
}

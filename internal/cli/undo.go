package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name: "undo", Usage: "take back the last prompt, or a range of calls, and keep later edits", ArgsUsage: "[RANGE] [-- PATH…]",
		Flags:  append(undoFlags(), sinceFlag()),
		Action: func(c *cli.Context) error { return takeBack(c, history.Undo) },
	}
}

func redoCommand() *cli.Command {
	return &cli.Command{
		Name: "redo", Usage: "reverse the last undo", Flags: undoFlags(),
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 0, 0); err != nil {
				return err
			}
			return takeBack(c, history.Redo)
		},
	}
}

func undoFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "dry-run", Usage: "say what would change, and touch nothing"},
		&cli.BoolFlag{Name: "force", Usage: "go on past conflicts, uncertain changes and a moved HEAD; what is replaced is stored first"},
		jsonFlag(),
	}
}

// takeBack reads no policy, so a broken one cannot stop an undo.
func takeBack(c *cli.Context, run func(context.Context, *project.Project, history.Options) (*history.Result, error)) error {
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	mask, _ := p.DisplayMask() // an undo must not wait for the vault's key
	how := history.Options{DryRun: c.Bool("dry-run"), Force: c.Bool("force"), TakeUncertain: askAboutUncertain}
	how.Choice, err = readChoice(c, p, mask)
	if err != nil {
		return err
	}
	if how.DryRun || c.Bool("json") || !isTerminal(os.Stdin) {
		how.TakeUncertain = func([]string) (bool, error) { return false, nil }
	}
	if how.DryRun && c.Command.Name == "undo" {
		how.LeftOpen = noteOpenCalls(c, p, how.Conversation, mask)
	}
	result, err := run(c.Context, p, how)
	if errors.Is(err, history.ErrNothing) && how.LeftOpen != nil {
		err = hint.With(errors.New("no call that has ended is there to undo"), "for the whole answer, repeat this once the open call has ended")
	}
	err = errors.Join(err, p.Close())
	clearProgress()

	done := undone{result, how, c.Command.Name, mask}
	switch {
	case result == nil, err != nil && !errors.Is(err, snap.ErrConflict) && result.Changes == nil:
	case c.Bool("json"):
		err = errors.Join(err, done.printJSON())
	case errors.Is(err, snap.ErrConflict):
		done.printConflicts()
	default:
		done.print()
	}
	return err
}

// noteOpenCalls names the clients' calls that an undo would end and measure first,
// and that a dry run must leave running. An agent is told only of its own conversation's.
func noteOpenCalls(c *cli.Context, p *project.Project, conversation string, mask func(string) string) (ids []ledger.ID) {
	records, err := hookHost(p).LeftOpen(c.Context, p.Root)
	if err != nil {
		notef("cannot look at the calls that are open: %v", err)
	}
	for _, record := range records {
		call, err := p.Chain().Find(ledger.ID(record).String())
		if err != nil || call.Outcome != ledger.Running || call.Window == "" || conversation != "" && call.Conversation != conversation {
			continue
		}
		notef("call %s is still open, so this dry run leaves it out", nameEntry(call, mask))
		ids = append(ids, call.ID)
	}
	if ids != nil {
		notef("a real undo first ends an open call as interrupted, and may then take what it has changed so far, with the rest of its prompt")
	}
	return ids
}

func askAboutUncertain(paths []string) (bool, error) {
	notef("a person or another call may have made these changes: %s", someOf(paths))
	return askYesOrNo("Take them back too?"), nil
}

type undone struct {
	*history.Result
	how     history.Options
	command string
	mask    func(string) string
}

// subject says what was taken.
func (u undone) subject() string {
	last := u.Entries[len(u.Entries)-1]
	switch {
	case u.Finishes != nil:
		return fmt.Sprintf("%s, finishing the interrupted %s", u.Finishes.Summary, u.Name())
	case u.RedonePrompt != nil:
		return nameEntry(u.RedonePrompt, u.mask)
	case u.command == "redo":
		return last.Summary
	case u.Prompt != nil:
		return nameEntry(u.Prompt, u.mask)
	case len(u.Entries) == 1:
		return nameEntry(last, u.mask)
	}
	return u.Name()
}

func (u undone) printConflicts() {
	notef("cannot %s %s", u.command, u.subject())
	for _, n := range u.Conflicts {
		notef("conflict: %s (%s)", n.Path, n.Reason)
	}
}

func (u undone) print() {
	did := map[string]string{"undo": "undid", "redo": "redid"}[u.command]
	restored, removed, merged, overrode, left := "restored", "removed", "merged", "overrode", "left"
	if u.how.DryRun {
		did, restored, removed, merged, overrode, left = "would "+u.command, "would restore", "would remove", "would merge", "would override", "would leave"
	}
	switch {
	case len(u.Changes) > 0:
		sayf("%s %s", did, u.subject())
	case len(u.Left) > 0:
		sayf("changed nothing of %s", u.subject())
	default:
		sayf("nothing to %s in %s: the files are that way already", u.command, u.subject())
	}
	for _, n := range u.Conflicts {
		sayf("%s %s (%s)", overrode, n.Path, n.Reason)
	}
	for _, c := range u.Changes {
		_, wasMerged := slices.BinarySearch(u.Merged, c.Path)
		label := c.Path + restoredMarks(c)
		switch {
		case c.Kind == snap.Deleted:
			sayf("%s %s", removed, label)
		case wasMerged:
			sayf("%s %s (later edits are kept)", merged, label)
		default:
			sayf("%s %s", restored, label)
		}
	}
	for _, n := range u.Left {
		sayf("%s %s (%s)", left, n.Path, n.Reason)
	}
	for _, n := range u.Uncovered {
		sayf("not covered: %s (%s)", n.Path, n.Reason)
	}
	for _, n := range u.Warnings {
		notef("%s: %s", n.Path, n.Reason)
	}
	for _, path := range u.Staged {
		sayf("still staged: %s (git's index has the change; `git add` the file to drop it)", path)
	}
	u.printAdvice()
}

func (u undone) printAdvice() {
	if u.Committed && len(u.Changes) > 0 {
		sayf("what was committed since stays committed; only the files change")
	}
	if len(u.Uncertain) > 0 {
		sayf("`grit undo --force %s` takes back the uncertain changes too", u.Range())
	}
	switch {
	case u.ID == 0:
	case len(u.Changes) == 0:
		sayf("run `grit %s` again to go further", u.command)
	case u.command == "undo":
		sayf("`grit redo` reverses this")
	default:
		sayf("`grit rollback %d` reverses this", u.ID)
	}
}

func (u undone) printJSON() error {
	var prompt ledger.ID
	if u.Prompt != nil {
		prompt = u.Prompt.ID
	}
	var undoes []string
	for _, e := range u.Entries {
		undoes = append(undoes, fmt.Sprint(e.ID))
	}
	return printJSON(struct {
		ID         string          `json:"id"`
		Prompt     string          `json:"prompt"`
		Undoes     []string        `json:"undoes"`
		DryRun     bool            `json:"dry_run"`
		Changes    []ledger.Change `json:"changes"`
		Merged     []string        `json:"merged"`
		Conflicts  []jsonNote      `json:"conflicts"`
		Left       []jsonNote      `json:"left"`
		NotCovered []jsonNote      `json:"not_covered"`
		Warnings   []jsonNote      `json:"warnings"`
		Staged     []string        `json:"staged"`
		Committed  bool            `json:"committed"`
	}{optionalID(u.ID), optionalID(prompt), undoes, u.how.DryRun, project.Changes(u.Changes), u.Merged,
		jsonNotes(u.Conflicts), jsonNotes(u.Left), jsonNotes(u.Uncovered), jsonNotes(u.Warnings), u.Staged, u.Committed})
}

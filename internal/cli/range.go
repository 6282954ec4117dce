package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

func sinceFlag() cli.Flag {
	return &cli.StringFlag{Name: "since", Usage: "take all since `TIME`: a length such as 10m, or a date"}
}

// readRange reads a RANGE from a command's arguments, or --since in its place.
func readRange(c *cli.Context, args []string) (history.Range, error) {
	switch {
	case len(args) > 1:
		return history.Range{}, usagef(c, "unexpected argument %q", args[1])
	case len(args) == 1 && c.IsSet("since"):
		return history.Range{}, usagef(c, "give a range or --since, and not both")
	case len(args) == 1:
		r, err := history.ParseRange(args[0])
		return r, misuse(err)
	case c.IsSet("since"):
		t, err := history.ParseTime(c.String("since"), time.Now())
		return history.Since(t), misuse(err)
	}
	return history.Range{}, nil
}

// readChoice reads [RANGE] [-- PATH…].
func readChoice(c *cli.Context, p *project.Project, mask func(string) string) (choice history.Choice, err error) {
	own, paths := splitCommand(c)
	choice.Range, err = readRange(c, own)
	if err != nil {
		return choice, err
	}
	choice.Paths, err = history.NewPaths(p.Root, paths)
	if err != nil {
		return choice, usagef(c, "%v", err)
	}
	choice.Conversation, err = p.Conversations().Inside(p.Root)
	if err != nil {
		return choice, err
	}
	endOpenCalls(c, p, c.Command.Name == "undo" && !c.Bool("dry-run"))
	choice.PassedOver = func(entry *ledger.Call) {
		notef("passed over %s, which only made or rewrote files that git ignores; `grit %s %d` takes it", nameEntry(entry, mask), c.Command.Name, entry.ID)
	}
	choice.Pick = func(prompts []*ledger.Call) (int, error) { return pickPrompt(c, prompts, mask) }
	return choice, nil
}

// nameEntry names a prompt or a call so that a person knows it again.
func nameEntry(entry *ledger.Call, mask func(string) string) string {
	if entry.Kind == ledger.KindPrompt {
		return strings.TrimSuffix(fmt.Sprintf("prompt %d (%s)", entry.ID, promptLabel(entry, mask)), " ()")
	}
	summary := text.Clip(oneLine(mask(history.Summary(entry))), 100)
	return fmt.Sprintf("%d (%s)", entry.ID, strings.TrimSpace(history.Title(entry)+" "+summary))
}

func pickPrompt(c *cli.Context, prompts []*ledger.Call, mask func(string) string) (int, error) {
	notef("several conversations were changing files at the same time:")
	for _, prompt := range prompts {
		fmt.Fprintf(os.Stderr, "%6d  %s  %s\n", prompt.ID, clock(prompt.Time), text.Escape(promptLabel(prompt, mask)))
	}
	byID := fmt.Sprintf("give one of those ids, as in `grit %s %d`", c.Command.Name, prompts[0].ID)
	if !isTerminal(os.Stdin) {
		return 0, misuse(hint.With(errors.New("there is no terminal to ask on which prompt is meant"), "%s", byID))
	}
	answer := ask("Which prompt? Type its id:")
	for i, prompt := range prompts {
		if answer == prompt.ID.String() {
			return i, nil
		}
	}
	return 0, hint.With(errors.New("no prompt was chosen"), "%s", byID)
}

package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/urfave/cli/v2"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name: "log", Usage: "list the prompts and calls, or those that changed PATH", ArgsUsage: "[PATH]",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "n", Usage: "list only the newest `N`", DefaultText: "all"},
			sinceFlag(),
			&cli.StringFlag{Name: "server", Usage: "list only the calls of `SERVER`; a client's own tools are \"builtin\""},
			&cli.StringFlag{Name: "tool", Usage: "list only the tools that match `GLOB`"},
			&cli.StringFlag{Name: "outcome", Usage: "list only what ended in `OUTCOME`, such as denied"},
			&cli.BoolFlag{Name: "all", Usage: "list each read, and the changes that no call made"},
			&cli.BoolFlag{Name: "follow", Usage: "go on listing calls as they end"},
			jsonFlag(),
		},
		Action: listCalls,
	}
}

// A logEntry is one line of `log --json`.
type logEntry struct {
	ID           string           `json:"id"`
	Time         time.Time        `json:"time"`
	Agent        string           `json:"agent"`
	Server       string           `json:"server"`
	Tool         string           `json:"tool"`
	Outcome      ledger.Outcome   `json:"outcome"`
	Step         string           `json:"step"`
	Reason       string           `json:"reason"`
	Duration     int64            `json:"duration_ms"`
	Changes      []logChange      `json:"changes"`
	Findings     []ledger.Finding `json:"findings"`
	Client       string           `json:"client"`
	Conversation string           `json:"conversation"`
	Summary      string           `json:"summary"`
	Prompt       string           `json:"prompt"`
	UndoneBy     string           `json:"undone_by"`
}

// A logChange has each of its fields always, where the ledger leaves some out.
type logChange struct {
	Path      string `json:"path"`
	Kind      string `json:"kind"`
	Stray     bool   `json:"stray"`
	Uncertain bool   `json:"uncertain"`
}

func newLogEntry(e history.Entry, mask func(string) string) logEntry {
	var changes []logChange
	for _, c := range e.Changes {
		changes = append(changes, logChange{c.Path, c.Kind, c.Stray, c.Uncertain})
	}
	return logEntry{
		ID: e.ID.String(), Time: e.Time, Agent: e.Agent, Server: e.Server, Tool: e.Tool, Outcome: e.Outcome, Step: e.Step, Reason: e.Reason,
		Duration: e.Duration.Milliseconds(), Changes: changes, Findings: e.Findings, Client: e.Client, Conversation: e.Conversation,
		Summary: mask(history.Summary(e.Call)), Prompt: optionalID(e.Prompt), UndoneBy: optionalID(e.UndoneBy),
	}
}

func optionalID(id ledger.ID) string {
	if id == 0 {
		return ""
	}
	return id.String()
}

func outcomeNames() []string {
	var names []string
	for _, o := range history.Outcomes() {
		names = append(names, string(o))
	}
	return names
}

func logFilter(c *cli.Context, p *project.Project) (f history.Filter, err error) {
	f = history.Filter{Last: c.Int("n"), Server: c.String("server"), Tool: c.String("tool"), Outcome: ledger.Outcome(c.String("outcome"))}
	// Programs that read the JSON expect calls and rollbacks alone.
	f.Outside = c.Bool("all") || c.Args().Present() && !c.Bool("json")
	switch {
	case c.IsSet("n") && f.Last < 1:
		return f, usagef(c, "-n needs a number above 0")
	case c.IsSet("outcome") && !slices.Contains(history.Outcomes(), f.Outcome):
		return f, usagef(c, "%q is not an outcome: those are %s", f.Outcome, strings.Join(outcomeNames(), ", "))
	}
	f.Range, err = readRange(c, nil)
	if err != nil {
		return f, err
	}
	f.Paths, err = history.NewPaths(p.Root, c.Args().Slice())
	return f, misuse(err)
}

func listCalls(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	endOpenCalls(c, p, false)
	filter, err := logFilter(c, p)
	if err != nil {
		return err
	}
	log, err := history.OpenLog(p.Chain(), filter)
	if err != nil {
		return err
	}
	// The ledger was masked as it was written. This covers what has entered the vault since, as far as it can be read.
	mask, _ := p.DisplayMask()
	out := openPager(!c.Bool("json") && !c.Bool("follow"))
	printer := &logPrinter{out: out, log: log, filter: filter, root: p.Root, mask: mask, json: c.Bool("json"), all: c.Bool("all")}
	if c.Bool("follow") {
		return out.close(log.Follow(c.Context, printer.print, printer.flush))
	}
	if err := out.close(printer.printAll()); err != nil {
		return err
	}

	switch _, err := ledger.Summarise(p.Path(), p.Keys()); {
	case err != nil && !errors.Is(err, ledger.ErrNoChain):
		notef("this list may be wrong: %v; see `grit audit verify`", err)
	case printer.listed || c.Bool("json"):
	case c.Args().Present():
		notef("no call has changed %s", c.Args().First())
	case err == nil && (filter.Narrow() || !filter.Range.IsZero()):
		notef("no call matches")
	default:
		notef("no calls yet")
	}
	return nil
}

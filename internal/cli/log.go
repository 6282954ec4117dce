package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name: "log", Usage: "list the calls, or those that changed PATH", ArgsUsage: "[PATH]",
		Flags: []cli.Flag{jsonFlag()}, Action: listCalls,
	}
}

// A logEntry is one line of `log --json`.
type logEntry struct {
	ID       string           `json:"id"`
	Time     time.Time        `json:"time"`
	Agent    string           `json:"agent"`
	Server   string           `json:"server"`
	Tool     string           `json:"tool"`
	Outcome  ledger.Outcome   `json:"outcome"`
	Step     string           `json:"step"`
	Reason   string           `json:"reason"`
	Duration int64            `json:"duration_ms"`
	Changes  []ledger.Change  `json:"changes"`
	Findings []ledger.Finding `json:"findings"`
}

func newLogEntry(c *ledger.Call) logEntry {
	return logEntry{c.ID.String(), c.Time, c.Agent, c.Server, c.Tool, c.Outcome, c.Step, c.Reason, c.Duration.Milliseconds(), c.Changes, c.Findings}
}

func listCalls(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	var under func(ledger.Change) bool
	if c.Args().Present() {
		if under, err = changeUnder(p, c.Args().First()); err != nil {
			return misuse(err)
		}
	}
	listed := false
	for call, err := range ledger.Calls(p.Path(), 0) {
		if err != nil {
			return err
		}
		if under != nil && !slices.ContainsFunc(call.Changes, under) {
			continue
		}
		if listed = true; !c.Bool("json") {
			fmt.Printf("%6d  %s  %s  %s\n", call.ID, call.Time.Local().Format(time.DateTime), paintOutcome(call.Outcome, 11), text.Escape(logSummary(call, under)))
		} else if err := printJSON(newLogEntry(call)); err != nil {
			return err
		}
	}
	switch _, err := ledger.Summarise(p.Path(), p.Keys()); {
	case err != nil && !errors.Is(err, ledger.ErrNoChain):
		notef("this list may be wrong: %v; see `grit audit verify`", err)
	case listed || c.Bool("json"):
	case under != nil:
		notef("no call has changed %s", c.Args().First())
	default:
		notef("no calls yet")
	}
	return nil
}

// changeUnder matches the changes at or below a path, which need not exist any
// more. A link stands both for itself and for what it leads to.
func changeUnder(p *project.Project, path string) (func(ledger.Change) bool, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	readings := []string{path}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			readings = append(readings, filepath.Join(target, path[len(dir):]))
		}
	}
	for i, r := range readings {
		readings[i] = string([]rune(strings.TrimSuffix(r, "/"))) + "/" // the ledger has U+FFFD for invalid bytes
	}
	return func(c ledger.Change) bool {
		if !filepath.IsAbs(c.Path) {
			c.Path = filepath.Join(p.Root, c.Path)
		}
		return slices.ContainsFunc(readings, func(r string) bool { return strings.HasPrefix(c.Path+"/", r) })
	}, nil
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

func callTitle(c *ledger.Call) string {
	if c.Kind == ledger.KindRollback {
		return "rollback of " + c.Undoes.String()
	}
	return c.Server + "/" + c.Tool
}

// stepAndReason says why a call was stopped, or would have been, or returns "".
func stepAndReason(c *ledger.Call) string {
	why := strings.Trim(c.Step+": "+c.Reason, ": ")
	if c.Decision == ledger.DecisionWouldDeny && c.Outcome != ledger.Refused {
		return "would deny at " + why
	}
	return why
}

func changeLabel(c ledger.Change) string {
	if c.Stray {
		return c.Kind + " " + c.Path + " (stray)"
	}
	return c.Kind + " " + c.Path
}

// logSummary fits a call on a line. Of its changes, those asked about come
// first, then the stray ones, which are what a reader must not miss.
func logSummary(c *ledger.Call, asked func(ledger.Change) bool) string {
	parts := []string{text.Clip(callTitle(c), 100)}
	if c.Agent != "" && c.Agent != "default" {
		parts[0] += " by " + c.Agent
	}
	if why := stepAndReason(c); why != "" {
		parts = append(parts, text.Clip(why, 200))
	}
	rank := func(c ledger.Change) int {
		switch {
		case asked != nil && asked(c):
			return 0
		case c.Stray:
			return 1
		}
		return 2
	}
	var changes []string
	for place := range 3 {
		for _, change := range c.Changes {
			if len(changes) < 3 && rank(change) == place {
				changes = append(changes, changeLabel(change))
			}
		}
	}
	if more := len(c.Changes) - len(changes); more > 0 {
		changes = append(changes, fmt.Sprintf("and %d more", more))
	}
	if changes != nil {
		parts = append(parts, strings.Join(changes, ", "))
	}
	if c.RolledBack {
		parts = append(parts, "(rolled back)")
	}
	if len(c.Findings) > 0 {
		parts = append(parts, "["+counted(len(c.Findings), "finding")+"]")
	}
	return strings.Join(parts, "  ")
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

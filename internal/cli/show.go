package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name: "show", Usage: "show one call, with its diff", ArgsUsage: "ID",
		Flags: []cli.Flag{jsonFlag()}, Action: showCall,
	}
}

// A shownCall is the JSON of `show`: a line of the log, and the rest.
type shownCall struct {
	logEntry
	Decision     ledger.Decision  `json:"decision"`
	Rule         string           `json:"rule"`
	Class        string           `json:"class"`
	Mutates      bool             `json:"mutates"`
	AllowNetwork bool             `json:"allow_network"`
	Policy       string           `json:"policy"`
	Arguments    ledger.Excerpt   `json:"arguments"`
	Result       ledger.Excerpt   `json:"result"`
	Shared       bool             `json:"shared"`
	RolledBack   bool             `json:"rolled_back"`
	NotCovered   []string         `json:"not_covered"`
	Undoes       ledger.ID        `json:"undoes,string,omitzero"`
	Diff         string           `json:"diff"`
	Refs         []ledger.RefMove `json:"refs,omitzero"`
	Approval     ledger.ID        `json:"approval,string,omitzero"`
	Approver     string           `json:"approver,omitzero"`
}

func showCall(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	endOpenCalls(c, p, false)
	entry, err := history.Find(p.Chain(), c.Args().First())
	if err != nil {
		return err
	}
	call := entry.Call
	defer p.Close()
	store := p.Store()

	// What the ledger holds can be shown whatever becomes of the diff.
	fileMask, maskErr := history.NewMask(p, p.InsideGuardedCall())
	mask := fileMask.Text
	changes, diffErr := measuredChanges(c.Context, store, call)
	clearProgress()
	if len(changes) > 0 && maskErr != nil {
		changes, diffErr = nil, maskErr
	}
	maskCall(call, mask)
	asJSON := c.Bool("json")
	if !asJSON {
		printCall(call, mask)
		if entry.UndoneBy != 0 {
			sayf("%-10s by %d", "undone", entry.UndoneBy)
		}
	}
	var diff strings.Builder
	for _, change := range changes {
		d, err := diffOf(store, change, fileMask)
		if err != nil {
			diffErr = err
		} else if asJSON {
			diff.WriteString(d.String())
		} else {
			d.print()
		}
	}
	if asJSON {
		if err := printJSON(shownCall{newLogEntry(entry, mask), call.Decision, call.Rule, call.Class, call.Mutates, call.AllowNetwork, call.Policy,
			call.Arguments, call.Result, call.Shared, call.RolledBack, call.NotCovered, call.Undoes, diff.String(), call.Refs, call.Approval, call.Approver}); err != nil {
			return err
		}
	}
	if errors.Is(diffErr, snap.ErrPruned) {
		notef("no diff: %v", diffErr)
	} else if diffErr != nil {
		return fmt.Errorf("cannot show the diff: %w", diffErr)
	}
	return nil
}

// maskCall covers the values that entered the vault, or were never handed out, after the call was recorded.
func maskCall(c *ledger.Call, mask func(string) string) {
	c.Reason, c.Arguments.Text, c.Result.Text = mask(c.Reason), mask(c.Arguments.Text), mask(c.Result.Text)
	c.Summary = mask(c.Summary)
	for i := range c.Changes {
		c.Changes[i].Path = mask(c.Changes[i].Path)
	}
}

// measuredChanges also fills in the changes of a call that has had no result.
func measuredChanges(ctx context.Context, store *snap.Store, c *ledger.Call) ([]snap.Change, error) {
	unfinished := c.Outcome == ledger.Running || c.Outcome == ledger.Interrupted
	if c.Window == "" || len(c.Changes) == 0 && !unfinished {
		return nil, nil
	}
	result, err := store.Changes(ctx, c.Window)
	if err == nil && unfinished {
		c.Changes, c.Shared = project.Changes(result.Changes), result.Shared
	}
	return result.Changes, err
}

func printCall(c *ledger.Call, mask func(string) string) {
	fmt.Printf("%-10s %d\n%-10s %s\n", "id", c.ID, "outcome", paintOutcome(c.Outcome, 0))
	field := func(name, value string) {
		if value != "" {
			sayf("%-10s %s", name, value)
		}
	}
	excerpt := func(name string, e ledger.Excerpt) {
		if strings.HasSuffix(e.Text, "…") {
			e.Text += fmt.Sprintf(" (%d bytes in all, SHA-256 %s)", e.Size, e.SHA256)
		}
		field(name, e.Text)
	}
	field("call", history.Title(c))
	field("summary", c.Summary)
	if c.Kind == ledger.KindCall {
		field("ran as", c.Detail)
	}
	field("prompt", optionalID(c.Prompt))
	field("agent", c.Agent)
	field("time", c.Time.Local().Format(time.DateTime+" -0700"))
	if c.Duration > 0 {
		field("duration", c.Duration.String())
	}
	field("reason", history.Reason(c))
	field("rule", c.Rule)
	if c.Approver != "" {
		field("approved", fmt.Sprintf("by %s, in record %s", c.Approver, c.Approval))
	}
	field("class", c.Class)
	excerpt("arguments", c.Arguments)
	printFacts(c, mask)
	excerpt("result", c.Result)
	for _, f := range c.Findings {
		field("finding", f.Kind+" "+f.Rule)
	}
	for _, change := range c.Changes {
		field("change", changeLabel(change))
	}
	for _, m := range c.Refs {
		field("git", gitrefs.Describe(m))
	}
	for _, path := range c.NotCovered {
		field("uncovered", path)
	}
	if c.Shared {
		field("note", "people or other calls may have made some of these changes")
	}
	if c.RolledBack {
		field("note", "grit rolled this call back when it refused the result")
	}
}

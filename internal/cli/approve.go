package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/urfave/cli/v2"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "list the held calls, or let one pass once",
		ArgsUsage: "[ID]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "for", Usage: "for this `TIME`, such as 1h, also pass the agent's other calls that the same rule would hold"},
			&cli.BoolFlag{Name: "watch", Usage: "stay open, and ask about each call that is held"},
			jsonFlag(),
		},
		Action: approve,
	}
}

func rejectCommand() *cli.Command {
	return &cli.Command{
		Name:      "reject",
		Usage:     "drop a held call, or withdraw its approval",
		ArgsUsage: "ID",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    reject,
	}
}

// heldReport is a held call in --json.
type heldReport struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	state.Call
	Reason  string    `json:"reason"`
	State   string    `json:"state"` // held, approved or rejected
	Expires time.Time `json:"expires,omitzero"`
}

func reportHeld(h state.Held) heldReport {
	r := heldReport{h.ID(), h.Time, h.Call, h.Why, "held", h.Expires()}
	if !h.Approved.IsZero() {
		r.State = "approved"
	}
	return r
}

func approve(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	length, isLength := period.Parse(c.String("for"))
	switch {
	case c.Bool("watch") && (c.Args().Present() || c.IsSet("for") || c.Bool("json")):
		return usagef(c, "--watch takes no id, --for or --json")
	case c.IsSet("for") && !c.Args().Present():
		return usagef(c, "--for needs the id of a held call")
	case c.IsSet("for") && !isLength:
		return usagef(c, "%q is not a length of time, such as 30m or 1h", c.String("for"))
	}
	p, err := existingProject()
	switch {
	case err != nil:
		return err
	case c.Bool("watch"):
		return watchHeld(p)
	case !c.Args().Present():
		return listHeld(c, p)
	}
	h, err := findHeld(c, p.State)
	if err != nil {
		return err
	}
	h, err = approveHeld(p, h, length)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(reportHeld(h))
	}
	printHeld(p, h, reportHeld(h))
	sayApproved(h, length)
	return nil
}

// approveHeld closes the project, so that the approval is signed at once.
func approveHeld(p *project.Project, h state.Held, length time.Duration) (state.Held, error) {
	if err := p.Prepare(); err != nil {
		return h, err
	}
	h, err := p.Approve(h, length, project.InTerminal)
	return h, errors.Join(err, p.Close())
}

func sayApproved(h state.Held, length time.Duration) {
	if length <= 0 {
		sayf("approved: the agent may make exactly this call once, within %.0f minutes", state.ApprovalLife.Minutes())
		return
	}
	sayf("approved: until %s, every call of agent %s passes that would be held by", clock(h.Approved.Add(length)), h.Agent)
	for _, rule := range h.Rules {
		sayf("  %s", describeRule(rule))
	}
	sayf("`grit reject %s` ends that early", h.ID())
}

func describeRule(rule state.Rule) string {
	if rule.Entry == "" {
		return rule.Place
	}
	return fmt.Sprintf("%s (%s)", rule.Entry, rule.Place)
}

func describeStanding(a state.Standing) string {
	return fmt.Sprintf("approved until %s for agent %s: %s; `grit reject %s` ends that", clock(a.Until), a.Agent, describeRule(a.Rule), a.Call)
}

func reject(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	withdrawn, withdrawErr := p.Withdraw(c.Args().First())
	h, err := findHeld(c, p.State)
	switch {
	case err == nil:
		err = rejectHeld(c, p, h)
	case withdrawn != nil && errors.Is(err, state.ErrNotHeld): // the call itself has been made since
		err = nil
	}
	for _, a := range withdrawn {
		notef("withdrew the approval for agent %s of %s", a.Agent, describeRule(a.Rule))
	}
	return errors.Join(err, withdrawErr, p.Close())
}

func rejectHeld(c *cli.Context, p *project.Project, h state.Held) error {
	if err := p.Reject(h, project.InTerminal); err != nil {
		return err
	}
	r := reportHeld(h)
	r.State, r.Expires = "rejected", time.Time{}
	if c.Bool("json") {
		return printJSON(r)
	}
	printHeld(p, h, r)
	return nil
}

// findHeld returns the call that the argument names, under the id that the person used.
func findHeld(c *cli.Context, store *state.Store) (state.Held, error) {
	id := c.Args().First()
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return state.Held{}, usagef(c, "%q is not a call's id", id)
	}
	h, err := store.Find(id)
	h.IDs = []string{id}
	return h, err
}

func listHeld(c *cli.Context, p *project.Project) error {
	calls, err := p.State.Held()
	if err != nil {
		return err
	}
	for _, h := range calls {
		if !c.Bool("json") {
			printHeld(p, h, reportHeld(h))
			fmt.Println()
		} else if err := printJSON(reportHeld(h)); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
		return nil
	case len(calls) == 0:
		sayf("no call is held")
	default:
		sayf("answer with `grit approve ID` or `grit reject ID`")
	}
	standing, err := p.State.Standing()
	for _, a := range standing {
		sayf("%s", describeStanding(a))
	}
	return err
}

func (r heldReport) headline() string {
	return fmt.Sprintf("call %s, %s: %s/%s by agent %s", r.ID, r.State, r.Server, r.Tool, r.Agent)
}

// printHeld shows the call whole, since what is not shown would be approved unseen.
func printHeld(p *project.Project, h state.Held, r heldReport) {
	sayf("%s", r.headline())
	sayf("  made:      %s", clock(r.Time))
	sayf("  reason:    %s", r.Reason)
	for _, rule := range h.Rules[min(1, len(h.Rules)):] {
		sayf("  and:       %s (%s)", rule.Reason, rule.Place)
	}
	shown := p.Preview(h.Call, h.Paths)
	for i, line := range shown.ArgumentLines() {
		if i == 0 {
			line = "arguments: " + line
		}
		fmt.Println(" ", line)
	}
	for _, line := range shown.Command {
		fmt.Println(" ", line)
	}
	for _, line := range shown.Diff {
		printDiffLine(line)
	}
}

package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "list the held calls, or let one pass once",
		ArgsUsage: "[ID]",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    approve,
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
	p, err := existingProject()
	if err != nil {
		return err
	}
	store := p.State
	if !c.Args().Present() {
		return listHeld(c, store)
	}
	h, err := findHeld(c, store)
	if err != nil {
		return err
	}
	if err := p.RecordDecision(answerEvent("approve", h)); err != nil {
		return err
	}
	if h, err = store.Approve(h); err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(reportHeld(h))
	}
	printHeld(reportHeld(h))
	sayf("approved: the agent may make exactly this call once, within %.0f minutes", state.ApprovalLife.Minutes())
	return nil
}

func reject(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	store := p.State
	h, err := findHeld(c, store)
	if err != nil {
		return err
	}
	if err := store.Reject(h); err != nil {
		return err
	}
	r := reportHeld(h)
	r.State, r.Expires = "rejected", time.Time{}
	if c.Bool("json") {
		err = printJSON(r)
	} else {
		printHeld(r)
	}
	return errors.Join(recordAfter(p, answerEvent("reject", h)), err)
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

// answerEvent leaves the arguments out: the call's own record has them, masked.
func answerEvent(name string, h state.Held) ledger.Record {
	return ledger.Record{Name: name, Agent: h.Agent, Server: h.Server, Tool: h.Tool, Detail: "call " + h.ID()}
}

func listHeld(c *cli.Context, store *state.Store) error {
	calls, err := store.Held()
	if err != nil {
		return err
	}
	for _, h := range calls {
		if !c.Bool("json") {
			printHeld(reportHeld(h))
			fmt.Println()
		} else if err := printJSON(reportHeld(h)); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
	case len(calls) == 0:
		sayf("no call is held")
	default:
		sayf("answer with `grit approve ID` or `grit reject ID`")
	}
	return nil
}

func (r heldReport) headline() string {
	return fmt.Sprintf("call %s, %s: %s/%s by agent %s", r.ID, r.State, r.Server, r.Tool, r.Agent)
}

// printHeld shows the arguments whole, since what is not shown would be approved unseen.
func printHeld(r heldReport) {
	sayf("%s", r.headline())
	sayf("  made:      %s", r.Time.Local().Format(time.DateTime))
	sayf("  reason:    %s", r.Reason)
	fmt.Print("  arguments: ")
	for i, line := range strings.Split(jsonfile.Indented(r.Arguments), "\n") {
		if i > 0 {
			fmt.Print("  ")
		}
		fmt.Println(text.EscapeJSON(line))
	}
}

package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

func taintCommand() *cli.Command {
	return &cli.Command{
		Name:  "taint",
		Usage: "manage agents' labels",
		Subcommands: []*cli.Command{{
			Name:      "clear",
			Usage:     "drop an agent's label, once its conversation has ended",
			ArgsUsage: "[AGENT]",
			Flags:     []cli.Flag{&cli.StringFlag{Name: "agent", Usage: "the `AGENT`, in place of the argument", Value: "default"}},
			Action:    clearTaint,
		}},
	}
}

func clearTaint(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	if c.IsSet("agent") && c.Args().Present() {
		return usagef(c, "name the agent once")
	}
	agent := cmp.Or(c.Args().First(), c.String("agent"))
	p, err := existingProject()
	if err != nil {
		return err
	}
	store := p.State
	labels, err := store.Labels()
	if err != nil {
		return err
	}
	label, ok := labels[agent]
	if !ok {
		sayf("agent %s has no label", agent)
		if len(labels) > 0 {
			notef("these agents have one: %s", strings.Join(slices.Sorted(maps.Keys(labels)), ", "))
		}
		return nil
	}
	if err := p.RecordDecision(ledger.Record{Name: "taint clear", Agent: agent, Detail: describeLabel(label)}); err != nil {
		return err
	}
	// The agent's label is the join of these, so it goes last.
	if err := p.Conversations().ClearLabels(p.Root, agent); err != nil {
		return err
	}
	label, err = store.Clear(agent)
	if err != nil {
		return err
	}
	sayf("cleared the label of agent %s: %s", agent, describeLabel(label))
	return nil
}

func describeLabel(l state.Label) string {
	var parts []string
	if l.Untrusted != "" {
		parts = append(parts, "untrusted ("+l.Untrusted+")")
	}
	if l.Secret != "" {
		parts = append(parts, "secret ("+l.Secret+")")
	}
	return strings.Join(parts, ", ")
}

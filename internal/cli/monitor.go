package cli

import (
	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
	"github.com/urfave/cli/v2"
)

func monitorCommand() *cli.Command {
	return &cli.Command{
		Name:      "monitor",
		Usage:     "let through what the policy would deny in this project, and record it",
		ArgsUsage: "[off]",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "for", Usage: "end by itself after `TIME`, such as 10m"}},
		Action:    monitor,
	}
}

func monitor(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	off := c.NArg() == 1
	if off && (c.Args().First() != "off" || c.IsSet("for")) {
		return usagef(c, "usage: %s [--for TIME], or %[1]s off", c.Command.HelpName)
	}
	length, ok := period.Parse(c.String("for"))
	if c.IsSet("for") && !ok {
		return usagef(c, "%q is not a length of time; write it like --for 10m, in s, m, h or d", c.String("for"))
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	if off {
		return stopMonitoring(p)
	}

	event := ledger.Record{Name: "monitor"}
	if length > 0 {
		event.Detail = "for " + c.String("for")
	}
	if err := p.RecordDecision(event); err != nil {
		return err
	}
	started, err := p.Monitor.Start(length)
	if err != nil {
		return err
	}
	sayf("monitoring %s %s: what the policy would deny now runs, and is recorded and snapshotted", p.Root, monitoredUntil(started))
	if !smallfile.Absent(p.OrganisationPolicy()) {
		sayf("the rules in %s still hold", p.OrganisationPolicy())
	}
	if _, err := p.Policy(); err != nil {
		sayf("calls are still refused, since the policy does not load: %v", err)
	}
	return nil
}

func stopMonitoring(p *project.Project) error {
	current, err := p.Monitor.State()
	if err != nil {
		return err
	}
	if current == nil {
		sayf("%s is not being monitored", p.Root)
		return nil
	}
	if err := p.Monitor.Stop(); err != nil {
		return err
	}
	sayf("the policy of %s is enforced again", p.Root)
	return recordAfter(p, ledger.Record{Name: "monitor off"})
}

func monitoredUntil(m state.Monitoring) string {
	if m.Until.IsZero() {
		return "until `grit monitor off`"
	}
	return "until " + clock(m.Until)
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/internal/setup/doctor"
	"github.com/grit-mcp/grit/internal/setup/install"
	"github.com/grit-mcp/grit/ledger"
	"github.com/urfave/cli/v2"
)

func installCommand() *cli.Command {
	return &cli.Command{Name: "install", Usage: "put grit in front of the servers in clients' configuration", Flags: append(installFlags(),
		&cli.BoolFlag{Name: "all", Usage: "guard every stdio server, and coding clients' own tools, in the whole repository"},
		&cli.BoolFlag{Name: "http", Usage: "wrap the servers that are reached by HTTP too"}), Action: installGrit}
}

func uninstallCommand() *cli.Command {
	return &cli.Command{Name: "uninstall", Usage: "take grit out of clients' configuration", Flags: installFlags(), Action: uninstallGrit}
}

func installFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "config", Usage: "change only `FILE`, in place of those that clients keep for the project and the user"},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the changes, and make none"},
		yesFlag(),
	}
}

func installGrit(c *cli.Context) error {
	here, locations, err := installScope(c)
	if err != nil {
		return err
	}
	plan, err := install.Wrap(c.Context, here, locations, install.Scope{All: c.Bool("all"), HTTP: c.Bool("http")})
	if err != nil {
		return misuse(err)
	}
	err = carryOut(c, plan, "wrap")
	warnOfImageLeaks(here)
	if !c.Bool("all") {
		sayf("`grit install --all` also guards servers that have no policy yet, and coding clients' own tools.")
	}
	return err
}

func uninstallGrit(c *cli.Context) error {
	here, locations, err := installScope(c)
	if err != nil {
		return err
	}
	plan := install.Unwrap(here, locations)
	if !c.IsSet("config") {
		err = plan.RemoveHooks(func(event ledger.Record) error { return recordAfter(here, event) })
	}
	if err == nil {
		err = carryOut(c, plan, "unwrap")
	}
	if remains := plan.Remains(); err == nil && remains != nil && !c.Bool("dry-run") {
		sayf("This data remains, until you delete it:")
		for _, line := range remains {
			sayf("  %s", line)
		}
	}
	return err
}

// installScope returns the project and the clients' files that the command is about.
func installScope(c *cli.Context) (*project.Project, []clients.Location, error) {
	here, err := project.Find(".", projectOptions())
	if err == nil && c.Bool("all") {
		here, err = here.AtRepositoryTop(".")
	}
	if err := cmp.Or(wantArgs(c, 0, 0), misuse(err)); err != nil {
		return nil, nil, err
	}
	locations, err := configLocations(c, here)
	return here, locations, err
}

func configLocations(c *cli.Context, here *project.Project) ([]clients.Location, error) {
	if c.IsSet("config") && c.String("config") == "" {
		return nil, usagef(c, "give --config a client's configuration file")
	}
	locations, err := install.Locations(here, c.String("config"))
	return locations, misuse(err)
}

// carryOut shows a plan, asks, and applies it.
func carryOut(c *cli.Context, plan *install.Plan, verb string) error {
	failed := sayPlan(plan)
	switch {
	case !plan.Changed():
		sayf("Nothing to %s.", verb)
		return failed
	case c.Bool("dry-run"):
		sayf("This was a dry run; nothing has changed.")
		return failed
	}
	yes, err := confirm(c, "Make these changes?")
	if err != nil || !yes {
		return cmp.Or(err, errDeclined())
	}
	err = plan.Apply(func(part *install.Part, err error) {
		switch {
		case err != nil:
			failed = exit(report(err))
		case part.Policy:
			sayf("Changed %s.", part.File.Name())
		default:
			sayf("Changed %s. Restart %s for it to take effect.", part.File.Name(), cmp.Or(part.Client, "the client"))
		}
	})
	return cmp.Or(err, failed)
}

func errDeclined() error { return errors.New("nothing has changed") }

// sayPlan prints a plan, and returns an exit status if any of it has failed already.
func sayPlan(plan *install.Plan) (failed error) {
	if plan.Parts == nil {
		sayf("No client's configuration was found. Name one with --config.")
	}
	for _, part := range plan.Parts {
		if part.Err != nil {
			failed = exit(report(misuse(part.Err)))
			continue
		}
		failed = cmp.Or(sayPart(part), failed)
	}
	if plan.Project != "" {
		sayf("This will %s.", plan.Project)
	}
	for _, note := range plan.Notes {
		sayf("%s", note)
	}
	return failed
}

func sayPart(part *install.Part) error {
	if part.Policy && part.Lines == nil {
		return nil
	}
	defer fmt.Println()
	sayf("%s", strings.TrimSuffix(part.File.Name()+" ("+part.Client+")", " ()"))
	if part.Lines == nil {
		sayf("  no servers")
	}
	for _, line := range part.Lines {
		if line.Skipped != nil {
			line.Said = "skipped: " + line.Skipped.Error()
		}
		sayf("  %s: %s", line.What, line.Said)
		if advice := hint.Of(line.Skipped); advice != "" {
			sayf("    hint: %s", advice)
		}
	}
	if part.File.Changed() {
		diff, err := part.File.Diff()
		if err != nil {
			return exit(report(err))
		}
		fmt.Println()
		for line := range strings.Lines(diff) {
			sayf("%s", strings.TrimSuffix(line, "\n"))
		}
	}
	if slices.ContainsFunc(part.Lines, func(line install.Line) bool { return line.Fails }) {
		return exit(2)
	}
	return nil
}

// warnOfImageLeaks says at once what doctor would, since the first snapshot may come before anyone runs that.
func warnOfImageLeaks(p *project.Project) {
	for _, leak := range doctor.ImageLeaks(p) {
		sayf("Warning: %s; %s.", leak.Message, leak.Fix)
	}
}

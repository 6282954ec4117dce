package cli

import (
	"cmp"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/internal/setup/doctor"
)

func doctorCommand() *cli.Command {
	return &cli.Command{Name: "doctor", Usage: "say what is misconfigured, and the fix", Flags: []cli.Flag{jsonFlag()}, Action: examine}
}

func examine(c *cli.Context) error {
	p, err := project.Find(".", projectOptions())
	err = cmp.Or(wantArgs(c, 0, 0), misuse(err))
	if err != nil {
		return err
	}
	// A folder with a client's configuration is a project before grit has run in it.
	configured := slices.ContainsFunc(clients.Find(p.Root, p.Home), func(l clients.Location) bool { return l.Root != "" })
	if _, err := os.Lstat(p.Path()); !configured && (err != nil || p.Personal) {
		p, err = existingProject()
		if err != nil {
			return err
		}
	}
	var outcome error
	for _, f := range doctor.Examine(c.Context, p) {
		if f.Level == doctor.Problem {
			outcome = exit(1)
		}
		if c.Bool("json") {
			if err := printJSON(f); err != nil {
				return err
			}
			continue
		}
		sayf("%-8s %s: %s", f.Level, f.Check, f.Message)
		if f.Fix != "" {
			sayf("%-8s fix: %s", "", f.Fix)
		}
	}
	return outcome
}

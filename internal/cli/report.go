package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	page "github.com/grit-mcp/grit/internal/history/report"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "write prompts, calls and diffs as one HTML page", ArgsUsage: "[RANGE]",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "o", Usage: "write the page to `FILE`, or with - to stdout"}, sinceFlag()},
		Action: writeReport,
	}
}

func writeReport(c *cli.Context) error {
	path := c.String("o")
	if path == "" {
		return usagef(c, "give the file to write, as in -o report.html")
	}
	span, err := readRange(c, c.Args().Slice())
	if err != nil {
		return err
	}
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	defer p.Close()
	made, err := page.Make(c.Context, p, span, version())
	clearProgress()
	if err != nil {
		return err
	}
	defer made.Close()

	if !made.Chain.Verifies {
		notef("the chain does not verify, and the page says so: %s", made.Chain.Text)
	}
	if notes := made.LeftOut.Notes(); notes != nil {
		notef("left out: %s", strings.Join(notes, "; "))
	}
	if path == "-" {
		return made.Write(os.Stdout)
	}
	f, err := os.Create(path)
	if err != nil {
		return misuse(err)
	}
	if err := errors.Join(made.Write(f), f.Close()); err != nil {
		return err
	}
	sayf("wrote %s: %s, %s", path, counted(made.Prompts, "prompt"), counted(made.Calls, "call"))
	return nil
}

package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/setup/demo"
)

func demoCommand() *cli.Command {
	return &cli.Command{Name: "demo", Usage: "show what grit does, in a temporary project", Action: runDemo}
}

func runDemo(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return demo.Run(c.Context, os.Stdout, self)
}

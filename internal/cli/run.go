package cli

import "github.com/urfave/cli/v2"

func runCommand() *cli.Command { return &cli.Command{Name: "run"} }

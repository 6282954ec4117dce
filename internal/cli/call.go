package cli

import "github.com/urfave/cli/v2"

func callCommand() *cli.Command { return &cli.Command{Name: "call"} }

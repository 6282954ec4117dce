package cli

import "github.com/urfave/cli/v2"

func taintCommand() *cli.Command { return &cli.Command{Name: "taint"} }

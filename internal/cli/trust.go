package cli

import "github.com/urfave/cli/v2"

func trustCommand() *cli.Command { return &cli.Command{Name: "trust"} }

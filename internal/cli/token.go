package cli

import "github.com/urfave/cli/v2"

func tokenCommand() *cli.Command { return &cli.Command{Name: "token"} }

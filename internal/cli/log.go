package cli

import "github.com/urfave/cli/v2"

func logCommand() *cli.Command { return &cli.Command{Name: "log"} }

package cli

import "github.com/urfave/cli/v2"

func rollbackCommand() *cli.Command { return &cli.Command{Name: "rollback"} }

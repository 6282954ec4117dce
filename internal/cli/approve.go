package cli

import "github.com/urfave/cli/v2"

func approveCommand() *cli.Command { return &cli.Command{Name: "approve"} }

func rejectCommand() *cli.Command { return &cli.Command{Name: "reject"} }

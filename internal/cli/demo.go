package cli

import "github.com/urfave/cli/v2"

func demoCommand() *cli.Command { return &cli.Command{Name: "demo"} }

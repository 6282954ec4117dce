package cli

import "github.com/urfave/cli/v2"

func auditCommand() *cli.Command { return &cli.Command{Name: "audit"} }

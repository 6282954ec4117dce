package cli

import "github.com/urfave/cli/v2"

func vaultCommand() *cli.Command { return &cli.Command{Name: "vault"} }

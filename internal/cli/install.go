package cli

import "github.com/urfave/cli/v2"

func installCommand() *cli.Command { return &cli.Command{Name: "install"} }

func uninstallCommand() *cli.Command { return &cli.Command{Name: "uninstall"} }

package cli

import "github.com/urfave/cli/v2"

func snapshotsCommand() *cli.Command { return &cli.Command{Name: "snapshots"} }

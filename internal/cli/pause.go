package cli

import "github.com/urfave/cli/v2"

func pauseCommand() *cli.Command { return &cli.Command{Name: "pause"} }

func resumeCommand() *cli.Command { return &cli.Command{Name: "resume"} }

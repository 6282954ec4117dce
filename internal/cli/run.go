package cli

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/vault"
	"github.com/grit-mcp/grit/wrap"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "guard one server; put this before its command in a client's configuration",
		ArgsUsage: "-- CMD…",
		Flags:     append(append(gateFlags(), nameFlag(), monitorFlag()), remoteFlags()...),
		Action:    run,
	}
}

func gateFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "agent", Usage: "call as the agent `NAME`", DefaultText: `the token's subject, or "default"`},
		&cli.StringFlag{Name: "policy", Usage: "read the policy from `FILE`", DefaultText: ".grit/policy.toml"},
	}
}

func nameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Usage: "the server's `NAME` in the policy", DefaultText: "from its command"}
}

func monitorFlag() cli.Flag {
	return &cli.BoolFlag{Name: "monitor", Usage: "let through what the policy would deny, and record it"}
}

func gateConfig(c *cli.Context, command []string) wrap.Config {
	return wrap.Config{
		Server: c.String("name"), Command: command, Policy: c.String("policy"), Agent: c.String("agent"), Monitor: c.Bool("monitor"),
		URL: c.String("url"), Headers: remoteHeaders(c),
		Token: os.Getenv("GRIT_TOKEN"), MasterKey: os.Getenv(vault.KeyVariable),
	}
}

func run(c *cli.Context) error {
	own, command := splitCommand(c)
	if err := checkRemote(c, command); err != nil {
		return err
	}
	if len(own) > 0 || len(command) == 0 && !c.IsSet("url") {
		return usagef(c, "put the server's command after --, as in: grit run -- npx -y @modelcontextprotocol/server-filesystem .")
	}
	// A wrapper lives all day beside many others. This keeps each 2 MB smaller, and
	// slows no call measurably. It waits, since it would add 7 ms to the start.
	time.AfterFunc(time.Second, func() { debug.SetGCPercent(50) })
	status, err := wrap.Run(gateConfig(c, command), os.Stdin, os.Stdout, os.Stderr)
	if err != nil { // Run has said why
		status = 2
	}
	return exit(status)
}

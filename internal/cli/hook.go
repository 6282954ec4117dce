package cli

import (
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/builtin"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/vault"
	"github.com/grit-mcp/grit/wrap"
)

func hookCommand() *cli.Command {
	return &cli.Command{
		Name: "hook", Usage: "guard a coding client's own tools; the client runs this, with an event on stdin", ArgsUsage: "claude|codex|gemini",
		Action: runHook,
	}
}

func runHook(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	client := builtin.Named(c.Args().First())
	if client == nil {
		return usagef(c, "unknown client %q; it must be claude, codex or gemini", c.Args().First())
	}
	// The event says where the client is. With no home there is no project in which to act.
	anywhere, err := project.Find("/", projectOptions())
	if err != nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
		notef("%v", err)
		return nil
	}
	hookHost(anywhere).Run(client, os.Stdin, os.Stdout, os.Stderr)
	return nil
}

// hookHost returns the host for clients' own tools, in any project of p's person.
func hookHost(p *project.Project) builtin.Hook {
	return builtin.Hook{
		Home: p.Home, Conversations: p.Conversations(), MainWorktree: project.MainWorktreeOf,
		Recover: func(root string) error { return project.Recover(root, projectOptions()) },
		Open: func(root string) (host.HookGate, error) {
			return wrap.OpenForHooks(wrap.Config{Dir: root, Token: os.Getenv("GRIT_TOKEN"), MasterKey: os.Getenv(vault.KeyVariable)})
		},
		Server: func(client *builtin.Client, root, key string, command []string) builtin.Server {
			in, err := p.Other(root)
			if err != nil { // opening the gate fails too, and says why
				return builtin.Server{Name: key}
			}
			return clients.ServerOf(in, client, key, command)
		},
		Notice: func(root, conversation string) (string, error) {
			in, err := p.Other(root)
			if err != nil {
				return "", err
			}
			return history.Notice(in.Chain(), conversation)
		},
	}
}

// endOpenCalls measures the calls of clients' own tools whose end has not come.
// A command that is about to undo takes all of them for over; any other, only
// those whose client has gone. A failure leaves the calls as they were.
func endOpenCalls(c *cli.Context, p *project.Project, all bool) {
	if err := hookHost(p).EndOpenCalls(c.Context, p.Root, all); err != nil {
		notef("cannot measure a call whose end never came: %v", err)
	}
}

package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/internal/setup/draft"
	"github.com/grit-mcp/grit/policy"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "ask a server for its tools, and declare them in the policy",
		ArgsUsage: "-- CMD...",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the server's `NAME`, in the policy and in the file given to --config"},
			&cli.StringFlag{Name: "config", Usage: "take the command from a client's configuration `FILE`"},
			&cli.BoolFlag{Name: "remote", Usage: "the server touches no local file: no path checks, snapshots or sandbox"},
			yesFlag(),
		}, remoteFlags()...),
		Action: initServer,
	}
}

func initServer(c *cli.Context) error {
	g, next, err := serverToDeclare(c)
	if err != nil {
		return misuse(err)
	}
	name, path := g.Launch.Name, clients.Nearby(g.Policy.Files[0])
	if own := g.Project.Path("policy.toml"); g.Policy.Files[0] != own {
		advice := "take --policy out of its entry, or edit that file by hand"
		// A policy of its own would end the one that it obeys.
		if folder := filepath.Dir(g.Policy.Files[0]); filepath.Base(folder) == ".grit" {
			advice = fmt.Sprintf("run init in %s; or, to part from that policy, copy it to %s first", filepath.Dir(folder), own)
		}
		return misuse(hint.With(fmt.Errorf("%s is guarded by %s, and init adds only to %s", name, path, own), "%s", advice))
	}
	// The server starts where its client would start it.
	if err := cmp.Or(g.Project.Check(), os.Chdir(g.Launch.Dir)); err != nil {
		return misuse(err)
	}
	notef("asking %s for its tools", name)
	tools, err := draft.List(c.Context, g.Project, g.Policy, g.Launch)
	if err != nil {
		return misuse(err)
	}
	section, err := draft.New(g.Policy, g.Launch, tools)
	if err != nil {
		return misuse(err)
	}
	section.Remote = c.Bool("remote") || g.Launch.Remote
	if section.Extends && section.Len() == 0 {
		sayf("%s already covers every tool of %s.", path, name)
		return nil
	}
	confine, question := !section.Remote && !section.Extends, "Add this to "+path
	if section.Narrows {
		question += `, in place of tools."*"`
	}
	if confine {
		question += ", with the sandbox on if the server starts in it"
	}
	if err := agree(c, section, question+"?"); err != nil {
		return err
	}
	if confine {
		trySandbox(c, section, g.Project)
	}
	if err := section.Save(g.Project); err != nil {
		return misuse(err)
	}
	sayf("Declared %d of %s's tools in %s.", section.Len(), name, path)
	sayf("%s", next)
	return nil
}

// agree puts the server's claims, and then the section, to the person.
func agree(c *cli.Context, section *draft.Section, question string) (err error) {
	if names := section.ReadOnly(); names != nil {
		sayf("The server says that these tools only read: %s.", strings.Join(names, ", "))
		section.TrustHints, err = confirm(c, "Take its word? If one of them writes, that cannot be undone.")
		if err != nil {
			return err
		}
	}
	if names := section.Shells(); names != nil {
		sayf("These tools run shell commands, so they can do whatever you can; the rules for commands apply to them: %s.", strings.Join(names, ", "))
	}
	for line := range strings.SplitSeq(section.String(), "\n") {
		sayf("%s", line)
	}
	if yes, err := confirm(c, question); err != nil || !yes {
		return cmp.Or(err, errDeclined())
	}
	return nil
}

func trySandbox(c *cli.Context, section *draft.Section, p *project.Project) {
	// A trial that nothing confines would prove nothing for the next host.
	if host := contain.Probe(); !slices.Contains(host.Enforced, "files") {
		sayf("The sandbox stays off, since this host cannot enforce %s.", strings.Join(host.Missing, "; "))
	} else if doubt := section.SandboxDoubt(); doubt != "" {
		sayf("The sandbox stays off: %s.", doubt)
	} else if err := section.TrySandbox(c.Context, p); err != nil {
		sayf("The sandbox stays off, since the server fails in it: %v", err)
	} else {
		sayf(`The server starts in the sandbox, so it gets sandbox = "auto". No tool was tried: one that needs the network must have allow_network = true.`)
	}
}

// serverToDeclare returns the server that the arguments name, and what the
// person does next to have it guarded.
func serverToDeclare(c *cli.Context) (g *clients.Guard, next string, err error) {
	own, command := splitCommand(c)
	if err := checkRemote(c, command); err != nil {
		return nil, "", err
	}
	name := c.String("name")
	if c.IsSet("url") {
		command = remoteWords(c)
	}
	switch {
	case len(own) > 0:
		return nil, "", usagef(c, "unexpected argument %q; the server's command goes after --", own[0])
	case c.IsSet("config") == (len(command) > 0):
		return nil, "", usagef(c, "give either a server's command after --, or --config and --name, or --url and --name")
	}
	here, err := project.Find(".", projectOptions())
	if err != nil {
		return nil, "", err
	}
	if c.IsSet("config") {
		return configuredServer(c, here, name)
	}
	if name == "" {
		name, err = policy.ServerName(command)
		if err != nil {
			return nil, "", hint.With(err, "name it, like `grit init --name notes -- ...`")
		}
	}
	g = &clients.Guard{Project: here, Launch: policy.Launch{Name: name, Command: command, Env: os.Environ(), Remote: c.IsSet("url")}}
	g.Launch.Dir, err = os.Getwd()
	if err != nil {
		return nil, "", err
	}
	g.Policy, err = here.Policy()
	if err != nil {
		return nil, "", err
	}
	if g.Launch.Remote { // The flags are not repeated, since they may hold a credential.
		return g, "Next, run `grit install --http`, or have the client start `grit run` with the same --name, --url and headers.", nil
	}
	run := clients.Shell(append([]string{"grit", "run", "--name", name, "--"}, command...)...)
	return g, "Next, run `grit install`, or have the client start: " + run, nil
}

func configuredServer(c *cli.Context, here *project.Project, name string) (*clients.Guard, string, error) {
	locations, err := configLocations(c, here)
	if err != nil {
		return nil, "", err
	}
	f, err := clients.Read(locations[0])
	if err != nil {
		return nil, "", err
	}
	s, err := f.Server(name, here.Root)
	if err != nil {
		return nil, "", err
	}
	g, err := s.Guard(here)
	if err != nil {
		return nil, "", err
	}
	if _, _, err := s.Launch(here.Home, slices.Collect(maps.Keys(g.Server.Child.SecretEnv))...); err != nil {
		return nil, "", hint.With(fmt.Errorf("cannot start %s: %w", name, err),
			"export the variable; or spell the command out, in `%s ...`", clients.Shell("grit", "init", "--name", name, "--"))
	}
	if s.Wrapper != nil {
		return g, "It is wrapped already, so the policy applies from its next call.", nil
	}
	if s.HTTP {
		return g, "Next, run `" + clients.Shell("grit", "install", "--http", "--config", f.Name()) + "`.", nil
	}
	return g, "Next, run `" + clients.Shell("grit", "install", "--config", f.Name()) + "`.", nil
}

package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state/guarded"
)

// checkPerson runs before every command, and refuses a person's inside a
// guarded call. [guarded.Command.Reach] says which those are.
func checkPerson(c *cli.Context) error {
	command := guarded.Command{Name: commandName(c), Operands: c.NArg()}
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		_, isSwitch := flag.(*cli.BoolFlag)
		if c.IsSet(name) && (!isSwitch || c.Bool(name)) {
			command.Flags = append(command.Flags, name)
		}
	}
	if command.Reach() == guarded.Nothing {
		return nil
	}

	// Outside any project, some commands start one and the others act on the personal one.
	find := project.Existing
	if slices.Contains([]string{"run", "call", "init", "token issue", "vault set"}, command.Name) || c.IsSet("policy") {
		find = project.Find
	}
	p, err := find(".", projectOptions())
	if err != nil {
		return nil // the command meets the same error, and reports it in its own way
	}
	return p.CheckPerson(command)
}

// commandName returns the words after "grit" that name the command in c.
func commandName(c *cli.Context) string {
	var words []string
	for _, level := range slices.Backward(c.Lineage()) {
		if level.Command != nil {
			words = append(words, level.Command.Name)
		}
	}
	return strings.Join(words[1:], " ")
}

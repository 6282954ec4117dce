package policy

import (
	"fmt"
	"slices"
	"strings"
)

// A client's own tools, in the order that they are listed.
func builtinNames() []string { return []string{"read", "write", "shell", "web", "other"} }

// Commands are the rules of [commands], for tools that run shell commands.
type Commands struct {
	Rule          string // the highest [commands] heading
	Deny, Approve []Command

	// Exempt has a list for each layer that sets one. A command is exempt only
	// if there is a list, and each has an entry for it.
	Exempt [][]Command
}

// A Command is a program, and then words that must follow it in this order,
// among any others. Each is a glob for [MatchName].
type Command struct {
	Words []string
	Rule  string
}

func (d *decoder) commands(n *node) *Commands {
	command := func(n *node) Command {
		words := strings.Fields(d.text(n))
		if len(words) == 0 || strings.ContainsAny(n.Text, `"'|&;<>`) {
			d.fail(n, fmt.Sprintf("%q is not a program and its words", n.Text), `write it like "git push", with no quotes, pipes or redirections inside`)
		}
		for _, word := range words {
			d.checkGlob(n, word)
		}
		return Command{words, n.Place()}
	}
	c := &Commands{Rule: n.Place()}
	d.table(n, keys{
		"deny":    func(n *node) { c.Deny = list(d, n, command) },
		"approve": func(n *node) { c.Approve = list(d, n, command) },
		"exempt":  func(n *node) { c.Exempt = [][]Command{list(d, n, command)} },
	})
	return c
}

// builtin checks the [builtin] table.
func (d *decoder) builtin(n *node) {
	known := keys{}
	for _, name := range builtinNames() {
		known[name] = d.builtinTool
	}
	d.table(n, known)
}

func (d *decoder) builtinTool(n *node) {
	for _, member := range d.entries(n) {
		if slices.Contains([]string{"secrets", "result", "timeout", "paths", "workdir"}, member.Key) {
			d.fail(member, fmt.Sprintf("%s cannot be set for a client's own tool", member.Key),
				"remove it; the client runs these tools itself, and grit knows where they keep their paths")
		}
	}
	d.tool(n, new(Tool))
}

// builtinDefaults sets the defaults of one of a client's own tools.
func builtinDefaults(t *Tool, name string) {
	t.Paths = []string{}
	switch name {
	case "read":
		t.Mutates, t.domain = false, "filesystem"
	case "write":
		t.domain, t.coverage = "filesystem", CoverPaths
	case "shell":
		t.CommandArguments = []string{"command"}
	case "web":
		t.Mutates, t.AllowNetwork = false, true
	}
}

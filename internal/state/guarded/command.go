package guarded

import (
	"slices"
	"strconv"
	"strings"
)

// A Reach is what a command of grit's could change or bypass.
type Reach int

const (
	// Nothing is for a command that an agent may run.
	Nothing Reach = iota
	// Project is for one that acts on the project that it is run in.
	Project
	// Everywhere is for one that acts on a person's own files, which every project of theirs depends on.
	Everywhere
)

// A Command is one use of grit's command line.
type Command struct {
	Name     string   // such as "taint clear"
	Flags    []string // the names of those that are on, or have a value
	Operands int
}

// String names the command, with the flag that makes it a person's if it is not always one.
func (c Command) String() string {
	for _, flag := range []string{"monitor", "policy"} {
		if (c.Name == "run" || c.Name == "call") && c.has(flag) {
			return c.Name + " --" + flag
		}
	}
	return c.Name
}

func (c Command) has(flags ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(c.Flags, flag) })
}

// Reach is the list of a person's commands. What only lists or shows is never on it.
func (c Command) Reach() Reach {
	only := func(personal bool, reach Reach) Reach {
		if personal {
			return reach
		}
		return Nothing
	}
	switch c.Name {
	case "resume", "monitor", "taint clear", "token issue", "audit restart", "audit send", "snapshots prune",
		"vault set", "vault get", "vault remove", "vault rekey":
		return Project
	case "init":
		if c.has("config") { // the project is then that of the file, wherever it is
			return Everywhere
		}
		return Project
	case "approve":
		return only(c.Operands > 0 || c.has("watch"), Project)
	case "trust policy": // This is the part of trust that accepts a policy file, which other projects may obey too.
		return Everywhere
	case "trust":
		return only(c.has("yes") || !c.has("json"), Project)
	case "run", "call":
		return only(c.has("policy", "monitor"), Project)
	case "install", "uninstall":
		return only(!c.has("dry-run"), Everywhere)
	case "login":
		return Everywhere
	}
	return Nothing
}

var (
	// groups are the commands whose second word is part of their name.
	groups = []string{"audit", "snapshots", "taint", "token", "vault"}
	// valued are the flags of a person's commands that take the next word as their value.
	valued = []string{"C", "agent", "client-id", "config", "endpoint", "for", "header", "name", "policy", "tools", "ttl", "url"}
)

// Personal reports whether the words after "grit" in a shell command are a
// person's command. It is for judging text that has not been run.
func Personal(args []string) bool {
	var c Command
	var words []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			words = append(words, args[i+1:]...)
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			words = append(words, arg)
			continue
		}
		flag, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		takesValue := slices.Contains(valued, flag)
		if takesValue && !joined {
			i++
		}
		on, _ := strconv.ParseBool(value)
		if takesValue || !joined || on {
			c.Flags = append(c.Flags, flag)
		}
	}
	length := 1
	if len(words) > 0 && slices.Contains(groups, words[0]) {
		length = 2
	}
	if len(words) < length || c.has("help", "h") {
		return false
	}
	c.Name, c.Operands = strings.Join(words[:length], " "), len(words)-length
	return c.Reach() != Nothing
}

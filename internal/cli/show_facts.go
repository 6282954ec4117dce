package cli

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/ledger"
)

// shownFacts are those of a record's facts that say how grit read the call's arguments.
type shownFacts struct {
	Paths []struct {
		Given    string   `json:"given"`
		Resolved []string `json:"resolved"`
	} `json:"paths"`
	Shell shell.Facts `json:"shell"`
}

// printFacts says where the call's paths led, and which commands grit found in it.
func printFacts(c *ledger.Call, mask func(string) string) {
	var facts shownFacts
	if json.Unmarshal(c.Facts, &facts) != nil { // A record of the first release has none.
		return
	}
	var paths, commands []string
	for _, p := range facts.Paths {
		if len(p.Resolved) > 0 {
			paths = append(paths, mask(p.Given+" -> "+strings.Join(p.Resolved, ", ")))
		}
	}
	for _, p := range facts.Shell.Paths {
		paths = append(paths, mask(fmt.Sprintf("%s (%s)", p.Path, p.Effect)))
	}
	for _, command := range facts.Shell.Commands {
		commands = append(commands, maskedWords(command.Words, mask))
	}
	printSome("command", commands)
	printSome("path", paths)
}

// maskedWords quotes a command only if it has no secret, since quotes could hide one from the mask.
func maskedWords(words []string, mask func(string) string) string {
	plain := strings.Join(words, " ")
	if masked := mask(plain); masked != plain {
		return masked
	}
	return clients.Shell(words...)
}

func printSome(name string, lines []string) {
	const most = 10
	for _, line := range lines[:min(most, len(lines))] {
		sayf("%-10s %s", name, line)
	}
	if len(lines) > most {
		sayf("%-10s and %d more", name, len(lines)-most)
	}
}

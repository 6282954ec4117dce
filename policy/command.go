package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// This file reads the commands that grit runs for a policy: hooks, and notify.

func (d *decoder) hooks(n *node) []Hook {
	if n.Kind != tomltree.Array {
		d.fail(n, `"hooks" must be a list of tables`, "start each hook with [[hooks]], in double brackets")
	}
	return list(d, n, func(n *node) Hook {
		h := Hook{Tools: []string{"*"}, Timeout: 5 * time.Second, Rule: n.Place(), Trusted: d.layer.rank != project}
		d.table(n, keys{
			"when":    func(n *node) { h.After = choice(d, n, "before", "after") == "after" },
			"tools":   func(n *node) { h.Tools = list(d, n, d.glob) },
			"command": func(n *node) { h.Command = d.command(n, "a hook's command") },
			"timeout": func(n *node) { h.Timeout = d.duration(n) },
		})
		if n.Get("when") == nil || len(h.Command) == 0 {
			d.fail(n, "a hook needs when and command", `write them like when = "before" and command = ["./check", "--strict"]`)
		}
		return h
	})
}

func (d *decoder) notify(n *node) []string {
	if d.layer.rank == project {
		d.fail(n, "a project's policy cannot set notify, since a cloned repository would then run a command", "move it to ~/.config/grit/policy.toml")
	}
	return d.command(n, "notify")
}

// command takes a list of words, or one string that needs no shell.
func (d *decoder) command(n *node, what string) []string {
	var words []string
	if n.Kind == tomltree.String {
		if strings.ContainsAny(n.Text, "\"'`\\$|&;<>()*") {
			d.fail(n, what+" is not run by a shell", `write it as a list of words, or as ["sh", "-c", "..."]`)
		}
		words = strings.Fields(n.Text)
	} else {
		words = list(d, n, d.text)
	}
	for i, word := range words {
		if strings.HasPrefix(word, "~/") {
			words[i] = d.abs(word)
		}
	}
	if d.err != nil || len(words) == 0 {
		return words
	}
	if name := relativeFile(words); name != "" && d.layer.rank != project {
		d.fail(n, fmt.Sprintf("%s names the relative file %q, which any project could supply", what, name), `give the file's whole path, starting with "/" or "~/"`)
	}
	d.protectNamed(words)
	return words
}

// relativeFile returns a word of a command that reads as a relative file, or "".
// It goes by form alone, so that a policy loads in every project or in none.
func relativeFile(command []string) string {
	relative := func(name string) bool {
		return !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") && !strings.ContainsAny(name, "=$:")
	}
	if relative(command[0]) && strings.Contains(command[0], "/") {
		return command[0]
	}
	interpreter := strings.TrimRight(filepath.Base(command[0]), "0123456789.")
	if len(command) > 1 && oneOf(interpreter, "sh bash dash zsh python node ruby perl php") && command[1][0] != '-' && relative(command[1]) {
		return command[1]
	}
	inputs, _ := argpath.InCommand(command)
	for _, name := range inputs {
		explicit := strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../")
		shaped := isScript(name) || strings.Contains(name, "/") && len(filepath.Ext(name)) > 1
		if explicit || shaped && relative(name) && !strings.ContainsAny(name, " \t\n\"'\\") {
			return name
		}
	}
	return ""
}

// protectNamed adds the files that a command names to the layer's, if they are in
// the project or the home folder. Its program, or a script, may be yet to be written.
func (d *decoder) protectNamed(command []string) {
	near := func(path string) bool {
		return pathglob.Under(path, d.options.Root) || pathglob.Under(path, d.options.Home)
	}
	inputs, outputs := argpath.InCommand(command)
	for _, name := range slices.Concat(inputs, outputs) {
		path := d.abs(name)
		// A bare word in an upper layer's command, such as a title, means no file of the project.
		if d.layer.rank != project && !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") {
			continue
		}
		info, err := os.Stat(path)
		runs := name == command[0] && strings.Contains(name, "/") || isScript(name) && !strings.ContainsAny(name, " =$")
		if (err == nil && info.Mode().IsRegular() || err != nil && runs) && (near(path) || near(pathglob.Real(path))) {
			d.layer.files = distinct.Append(d.layer.files, path)
		}
	}
}

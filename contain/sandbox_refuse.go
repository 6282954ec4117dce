package contain

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// refuse stops the commands that would not do in the sandbox what they do outside it.
func (l *layout) refuse(prog *program) error {
	// With the network and no mounts, uvx downloads a copy of its own, and setups rely on that.
	downloads := l.Network && l.Host.NoNamespaces != ""
	if tool := prog.installedUVTool(); tool != "" && !downloads {
		return hint.With(fmt.Errorf("the sandbox does not run %s through uvx, since it comes from `uv tool install`, whose tools uvx cannot see there", tool),
			"start the tool's own program, which `uv tool list --show-paths` names, in place of uvx; or set sandbox = \"off\"")
	}
	if !l.Network && prog.keepsGraphInPackageCache() {
		return hint.With(errors.New("the memory server keeps its graph in npx's cache, where the sandbox would not keep its changes"),
			"set MEMORY_FILE_PATH to an absolute path in a folder of its own, copy any memory.jsonl there from %s, and use profile = \"memory\"; or set sandbox = \"off\"",
			filepath.Join(prog.npmCache, "_npx"))
	}
	return nil
}

var (
	pythonPackage  = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*`)
	nameSeparators = regexp.MustCompile(`[._-]+`)
)

// installedUVTool returns the tool that the command asks uvx for, if the person has installed it.
func (p *program) installedUVTool() string {
	args := p.uvxArguments()
	for i, arg := range args {
		name := pythonPackage.FindString(strings.ToLower(strings.TrimPrefix(arg, "--from=")))
		name = nameSeparators.ReplaceAllString(name, "-")
		if name != "" && exists(filepath.Join(p.uvTools, name)) {
			return name
		}
		// A word that is neither an option nor its value is the tool, and the rest are the tool's.
		if !strings.HasPrefix(arg, "-") && (i == 0 || !strings.HasPrefix(args[i-1], "-")) {
			break
		}
	}
	return ""
}

// uvxArguments returns the words after uvx, or after its long form, `uv tool run`.
func (p *program) uvxArguments() []string {
	if p.uvTools == "" {
		return nil
	}
	for i, word := range p.words {
		if filepath.Base(word) == "uvx" || word == "run" && i > 0 && p.words[i-1] == "tool" {
			return p.words[i+1:]
		}
	}
	return nil
}

// keepsGraphInPackageCache reports whether npx would start the reference memory
// server from its cache, with the file that it keeps beside its code by default.
func (p *program) keepsGraphInPackageCache() bool {
	const name = "@modelcontextprotocol/server-memory"
	named := slices.ContainsFunc(p.words, func(word string) bool {
		word = strings.TrimPrefix(word, "--package=")
		return word == name || strings.HasPrefix(word, name+"@")
	})
	if !named || p.npmCache == "" || filepath.IsAbs(p.env["MEMORY_FILE_PATH"]) {
		return false
	}
	setByCommand := slices.ContainsFunc(p.words, func(word string) bool {
		file, ok := strings.CutPrefix(word, "MEMORY_FILE_PATH=")
		return ok && (file == "" || strings.ContainsAny(file[:1], "/~$")) // It is empty before a quote.
	})
	// npx prefers a package of the project's own, unless it is asked for a version.
	local := slices.Contains(p.words, name) && exists(filepath.Join(p.dir, "node_modules", name))
	return !setByCommand && !local
}

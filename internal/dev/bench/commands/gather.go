package commands

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// halves are a corpus in two parts. Rules are tuned on the first alone.
type halves struct{ tuning, held []string }

// isHeld puts a name in one half or the other, the same on every machine.
func isHeld(name string) bool { return sha256.Sum256([]byte(name))[0]&1 == 1 }

// gather collects the commands of Go's source, of the Go modules that grit is
// built from, and of the npm packages under nodeModules. A package's commands
// resemble each other, so all of them go to the same half. One that both
// halves have has been seen, and counts for tuning.
func gather(nodeModules string) (halves, error) {
	packages, err := packageFolders(nodeModules)
	if err != nil {
		return halves{}, err
	}
	held := map[string]bool{}
	for name, folder := range packages {
		found, err := commandsUnder(folder)
		if err != nil {
			return halves{}, err
		}
		for _, command := range found {
			onlyHeld, seen := held[command]
			held[command] = isHeld(name) && (onlyHeld || !seen)
		}
	}
	var corpus halves
	for _, command := range slices.Sorted(maps.Keys(held)) {
		corpus.add(command, held[command])
	}
	return corpus, nil
}

func (h *halves) add(command string, held bool) {
	if held {
		h.held = append(h.held, command)
	} else {
		h.tuning = append(h.tuning, command)
	}
}

// packageFolders returns the folder of each package, by its name.
func packageFolders(nodeModules string) (map[string]string, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}go {{.Root}}/src{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-test", "-f", format, "./...").Output()
	if err != nil {
		return nil, fmt.Errorf("listing Go modules: %w", err)
	}
	folders := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		// The parser's own scripts are made to try a parser, not to do work.
		if folder != "" && folder != "/src" && name != "mvdan.cc/sh/v3" {
			folders[name] = folder
		}
	}
	for _, pattern := range []string{"*/package.json", "@*/*/package.json"} {
		manifests, err := fs.Glob(os.DirFS(nodeModules), pattern)
		if err != nil {
			return nil, err
		}
		if len(manifests) == 0 {
			return nil, fmt.Errorf("no npm packages under %s", nodeModules)
		}
		for _, manifest := range manifests {
			folders[filepath.Dir(manifest)] = filepath.Join(nodeModules, filepath.Dir(manifest))
		}
	}
	return folders, nil
}

func commandsUnder(folder string) ([]string, error) {
	var found []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}
		extract := extractorFor(entry.Name())
		if extract == nil || !entry.Type().IsRegular() {
			return nil
		}
		content, err := os.ReadFile(path)
		found = append(found, extract(strings.ReplaceAll(string(content), "\r\n", "\n"))...)
		return err
	})
	return found, err
}

func extractorFor(name string) func(string) []string {
	switch ext := filepath.Ext(name); {
	case name == "package.json":
		return npmScripts
	case name == "Makefile" || ext == ".mk":
		return recipes
	case ext == ".sh" || ext == ".bash":
		return statements
	case ext == ".md":
		return codeBlocks
	}
	return nil
}

func npmScripts(manifest string) []string {
	var parsed struct {
		Scripts map[string]string `json:"scripts"`
	}
	if json.Unmarshal([]byte(manifest), &parsed) != nil {
		return nil
	}
	return slices.Collect(maps.Values(parsed.Scripts))
}

// statements returns the top-level statements of a script, but for those that
// run nothing.
func statements(script string) []string {
	var found []string
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			break
		}
		if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 0 {
			continue
		}
		if _, ok := stmt.Cmd.(*syntax.FuncDecl); ok {
			continue
		}
		var printed strings.Builder
		if syntax.NewPrinter().Print(&printed, stmt) == nil {
			found = append(found, printed.String())
		}
	}
	return found
}

// recipes returns a Makefile's commands, with make's variables as the shell's.
func recipes(makefile string) []string {
	variable := regexp.MustCompile(`\$\$|\$\(\w+\)|\$[@<^*]`)
	var found []string
	for line := range strings.Lines(strings.ReplaceAll(makefile, "\\\n", " ")) {
		command := strings.TrimLeft(strings.TrimSpace(line), "@-+")
		if line[0] != '\t' || command == "" || command[0] == '#' {
			continue
		}
		found = append(found, variable.ReplaceAllStringFunc(command, func(v string) string {
			switch {
			case v == "$$":
				return "$"
			case v[1] == '(':
				return "${" + v[2:len(v)-1] + "}"
			}
			return "${FILE}"
		}))
	}
	return found
}

// codeBlocks returns the lines after a "$ " prompt in any fenced block, and
// the statements of a shell block that has no prompts.
func codeBlocks(markdown string) []string {
	var found []string
	parts := strings.Split(markdown, "```")
	for i := 1; i < len(parts); i += 2 {
		language, block, _ := strings.Cut(parts[i], "\n")
		before := len(found)
		for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", " ")) {
			if command, ok := strings.CutPrefix(strings.TrimSpace(line), "$ "); ok {
				found = append(found, command)
			}
		}
		if len(found) == before && slices.Contains([]string{"sh", "bash", "shell", "zsh"}, strings.TrimSpace(language)) {
			found = append(found, statements(block)...)
		}
	}
	return found
}

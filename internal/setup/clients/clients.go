// Package clients finds the servers in MCP clients' configuration, and puts
// grit in front of them or takes it away again.
//
// A file is never encoded anew. Wrapping moves the literal of a server's
// command into its arguments, behind "run --name NAME --", and unwrapping moves
// it back, so every other byte stays and no record of the original is needed.
package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Location is where a client keeps a configuration.
type Location struct {
	Client string // "" if the file is not where any client looks
	Path   string
	// Root is the folder that a project's file belongs to, and "" for a user's file.
	Root string
	// Dir is where the client starts servers that have no cwd. It is "" if that
	// is wherever the client itself was started.
	Dir string
}

// Name returns the file's path as it is shown to a person.
func (l Location) Name() string { return Nearby(l.Path) }

// Nearby names a path from the working directory, if it is below it.
func Nearby(path string) string {
	dir, _ := os.Getwd()
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

const (
	desktop     = "Claude Desktop"
	desktopFile = "claude_desktop_config.json"
)

func projectFiles(root string) []Location {
	at := func(client, path string) Location { return Location{client, filepath.Join(root, path), root, root} }
	return []Location{
		at("Claude Code", ".mcp.json"),
		at("Cursor", ".cursor/mcp.json"),
		at("VS Code", ".vscode/mcp.json"),
		at("Codex", ".codex/config.toml"),
		at("Gemini CLI", ".gemini/settings.json"),
	}
}

func userFiles(home string) []Location {
	at := func(client, path, dir string) Location { return Location{client, filepath.Join(home, path), "", dir} }
	return []Location{
		at(desktop, "Library/Application Support/Claude/"+desktopFile, "/"),
		at(desktop, ".config/Claude/"+desktopFile, "/"),
		at("Claude Code", ".claude.json", ""),
		at("Cursor", ".cursor/mcp.json", home),
		at("VS Code", "Library/Application Support/Code/User/mcp.json", ""),
		at("VS Code", ".config/Code/User/mcp.json", ""),
		at("Codex", ".codex/config.toml", ""),
		at("Gemini CLI", ".gemini/settings.json", ""),
	}
}

// Find returns the configurations that exist for the project at root, then the
// user's. A file that has two names is listed once.
func Find(root, home string) []Location {
	var found []Location
	for _, l := range append(projectFiles(root), userFiles(home)...) {
		listed := slices.ContainsFunc(found, func(f Location) bool { return sameFile(f.Path, l.Path) })
		if _, err := os.Stat(l.Path); err == nil && !listed {
			found = append(found, Locate(l.Path, root, home))
		}
	}
	return found
}

// Locate says whose configuration the file at the absolute path is. One that no
// client would find by itself counts as the project's if it is under root.
func Locate(path, root, home string) Location {
	folder := filepath.Dir(path)
	for _, l := range userFiles(home) {
		if sameFile(l.Path, path) {
			l.Path = path
			return l
		}
	}
	for _, l := range append(projectFiles(folder), projectFiles(filepath.Dir(folder))...) {
		if l.Path == path {
			return l
		}
	}
	switch {
	case filepath.Base(path) == desktopFile:
		return Location{Client: desktop, Path: path, Dir: "/"}
	case root != home && strings.HasPrefix(path, root+"/"):
		return Location{Path: path, Root: root, Dir: root}
	}
	return Location{Path: path}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

package policy

import (
	"embed"

	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// Each profile is the body of a [servers.NAME] section.
//
//go:embed profiles/*.toml
var profiles embed.FS

func profileNames() []string {
	return []string{
		"filesystem", "memory", "git", "fetch", "time", "playwright", "chrome-devtools", "github", "context7",
		"sequential-thinking", "serena", "supabase", "desktop-commander", "dbhub",
	}
}

func profileRule(name string) string { return "built-in profile " + name }

// profileFor returns the profile of a package, program or image, or "". The
// image of a server that takes paths has none, since those are not this machine's.
func profileFor(program string) string {
	switch program {
	case "@modelcontextprotocol/server-filesystem", "mcp-server-filesystem":
		return "filesystem"
	case "@modelcontextprotocol/server-memory", "mcp-server-memory", "mcp/memory":
		return "memory"
	case "mcp-server-git", "mcp_server_git":
		return "git"
	case "mcp-server-fetch", "mcp_server_fetch", "mcp/fetch":
		return "fetch"
	case "mcp-server-time", "mcp_server_time", "mcp/time":
		return "time"
	case "@playwright/mcp", "playwright-mcp":
		return "playwright"
	case "chrome-devtools-mcp":
		return "chrome-devtools"
	case "ghcr.io/github/github-mcp-server", "github-mcp-server", "github.com/github/github-mcp-server/cmd/github-mcp-server",
		"@modelcontextprotocol/server-github", "mcp-server-github", "mcp/github":
		return "github"
	case "@upstash/context7-mcp", "context7-mcp", "mcp/context7":
		return "context7"
	case "@modelcontextprotocol/server-sequential-thinking", "mcp-server-sequential-thinking", "mcp/sequentialthinking":
		return "sequential-thinking"
	case "serena", "serena-agent", "serena-mcp-server":
		return "serena"
	case "@supabase/mcp-server-supabase", "mcp-server-supabase":
		return "supabase"
	case "@wonderwhy-er/desktop-commander", "desktop-commander":
		return "desktop-commander"
	case "@bytebase/dbhub", "dbhub", "bytebase/dbhub":
		return "dbhub"
	}
	return ""
}

// loadProfile returns nil if there is no such profile.
func loadProfile(name string) *node {
	text, err := profiles.ReadFile("profiles/" + name + ".toml")
	if err != nil {
		return nil
	}
	return tomltree.Embedded(profileRule(name), text)
}

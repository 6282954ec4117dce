package policy

import (
	"embed"

	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// Each profile is the body of a [servers.NAME] section.
//
//go:embed profiles/*.toml
var profiles embed.FS

func profileNames() []string { return []string{"filesystem", "memory", "git", "fetch", "time"} }

func profileRule(name string) string { return "built-in profile " + name }

// profileFor returns the profile of a package, program or image, or "". The
// images of filesystem and git have none, since their paths are not this machine's.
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

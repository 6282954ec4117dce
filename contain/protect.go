package contain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// The names in this file are all folded.

func ownDenial(reason string) *Denial {
	return &Denial{
		Rule:   builtIn,
		Reason: reason,
		Hint:   "no setting lets a tool reach grit's own files; a person can edit them directly",
		Own:    true,
		Kind:   OwnFile,
	}
}

func (r *Rules) owned(folded string) *Denial {
	if inGritFolder(folded) || slices.ContainsFunc(r.own, func(o ownPath) bool { return pathglob.Under(folded, o.folded) }) {
		return ownDenial("one of grit's own files")
	}
	return nil
}

func inGritFolder(folded string) bool {
	if !strings.Contains(folded, "grit") {
		return false
	}
	for name := range strings.SplitSeq(folded, "/") {
		if isDotName(name, "grit") {
			return true
		}
	}
	return false
}

// protected applies the built-in protection. Folders above the project are
// not judged: a person chose to work there.
func (r *Rules) protected(path, folded string, access Access) *Denial {
	rest, parent := folded, ""
	if pathglob.Under(folded, r.folded) {
		rest, parent = folded[len(r.folded):], filepath.Base(r.folded)
	}
	var gravest Kind
	var reason, grandparent string
	for rest = strings.TrimPrefix(rest, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		kind, why := protection(grandparent, parent, name, rest == "", access)
		if kind != 0 && (gravest == 0 || kind < gravest) {
			gravest, reason = kind, why
		}
		grandparent, parent = parent, name
	}
	if gravest == 0 {
		return nil
	}
	rule := r.keepsProtected(path)
	if rule == "" {
		return nil
	}
	return &Denial{Rule: rule, Reason: reason, Hint: fmt.Sprintf("to allow it, add %q to unprotect", pathglob.Escape(r.spell(path))), Kind: gravest}
}

// protection judges one component of a path. The kind is 0 if it is not protected.
func protection(grandparent, parent, name string, last bool, access Access) (kind Kind, reason string) {
	const readOnly = "read-only, since changing it could run code, unwrap grit or dodge a snapshot"
	switch {
	case last && isEnvFile(name):
		return Secret, "an environment file, which may hold secrets"
	case name == ".ssh" || name == ".gnupg" || last && isPrivateKey(name):
		return Secret, "a place for private keys"
	case access == Read:
	case isDotName(name, "git"):
		return Git, readOnly
	case runsCode(grandparent, parent, name):
		return Protected, readOnly
	case last && access == Write && isSettingsFolder(parent, name):
		return Protected, "a folder for settings that can run code, so only files in it may be named"
	}
	return 0, ""
}

// keepsProtected returns "" if path is exempt from the built-in protection, and
// otherwise the rule to name. Where lists disagree, that is the first one that
// leaves the path out, since it is the one that a person must change.
func (r *Rules) keepsProtected(path string) string {
	covers := func(p rule) bool { return p.Covers(path) }
	if slices.ContainsFunc(r.unprotect, covers) {
		return ""
	}
	agreed, refusing := false, ""
	for _, list := range r.agreeing {
		if slices.ContainsFunc(list.rules, covers) {
			agreed = true
		} else if refusing == "" {
			refusing = cmp.Or(list.rule, builtIn)
		}
	}
	if !agreed {
		return builtIn
	}
	return refusing
}

func isEnvFile(name string) bool {
	rest, ok := strings.CutPrefix(name, ".env")
	if !ok || rest != "" && !strings.ContainsAny(rest[:1], ".-_~") {
		return false
	}
	switch rest[strings.LastIndexAny(rest, ".-_")+1:] {
	case "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema":
		return false
	}
	for part := range strings.SplitSeq(rest, ".") {
		// A .env.dist.local or .env.defaults.local is where the real values go, so those words count only at the end.
		switch strings.TrimLeft(part, "-_") {
		case "example", "examples", "sample", "template", "tmpl", "tpl", "schema":
			return false
		}
	}
	// TypeScript's declarations give the variables' types, and cannot hold a value.
	return !strings.HasSuffix(rest, ".d.ts") && !strings.HasSuffix(rest, ".d.mts") && !strings.HasSuffix(rest, ".d.cts")
}

func isPrivateKey(name string) bool {
	switch ext := filepath.Ext(name); ext {
	case ".pub":
		return false
	case ".p12", ".pfx", ".ppk":
		return true
	case ".key", ".pem":
		if (strings.Contains(name, "key") || strings.Contains(name, "priv")) &&
			!strings.Contains(name, "public") && !strings.Contains(name, "pubkey") {
			return true
		}
	}
	kind, ok := strings.CutPrefix(name, "id_")
	if i := strings.IndexAny(kind, "._-~"); i >= 0 {
		kind = kind[:i]
	}
	return ok && (kind == "rsa" || kind == "dsa" || kind == "ecdsa" || kind == "ed25519")
}

// runsCode names the files and folders from which a shell, git or a coding
// client runs a command or starts a server.
func runsCode(grandparent, parent, name string) bool {
	switch name {
	case ".envrc", ".husky", "cachedir.tag", ".mcp.json", ".claude.json", "claude_desktop_config.json",
		"opencode.json", "opencode.jsonc", "cline_mcp_settings.json", "devcontainer.json", ".devcontainer.json":
		return true
	}
	if strings.HasSuffix(name, ".code-workspace") {
		return true
	}
	among := func(names ...string) bool { return slices.Contains(names, name) }
	settings := strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json")
	switch parent {
	case ".claude":
		return settings || among("hooks", "plugins")
	case ".gemini":
		return settings || among("hooks", "extensions")
	case ".codex":
		return among("config.toml", "hooks.json", "hooks")
	case ".cursor":
		return among("mcp.json", "hooks.json", "hooks")
	case ".vscode":
		return among("mcp.json", "tasks.json")
	case ".github":
		return among("mcp.json", "hooks")
	case ".copilot":
		return among("mcp-config.json", "hooks")
	case ".opencode":
		return among("plugin", "plugins", "tool", "tools", "package.json")
	case ".windsurf":
		return among("hooks.json")
	case ".kiro", ".clinerules":
		return among("hooks")
	case ".zed":
		return among("settings.json", "tasks.json")
	case "user":
		// VS Code keeps a person's own servers in Code/User.
		return among("mcp.json")
	}
	switch grandparent {
	case ".config":
		return parent == "opencode" || parent == "zed" && among("settings.json", "tasks.json")
	case ".codeium":
		return among("mcp_config.json", "hooks.json")
	case ".kiro", "profiles":
		return among("mcp.json")
	case "data":
		// A remote VS Code keeps them in .vscode-server/data/Machine too.
		return parent == "machine" && among("mcp.json")
	}
	return false
}

// isSettingsFolder names the parents in runsCode. A folder that is filled
// elsewhere and then renamed to one of them would bring the settings with it.
func isSettingsFolder(parent, name string) bool {
	switch name {
	case ".vscode", ".cursor", ".codex", ".claude", ".gemini", ".github", ".copilot", ".opencode",
		".windsurf", ".codeium", ".kiro", ".clinerules", ".zed":
		return true
	}
	switch parent + "/" + name {
	case ".kiro/settings", ".codeium/windsurf", ".config/opencode", ".config/zed":
		return true
	}
	return false
}

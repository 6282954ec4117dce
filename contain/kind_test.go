package contain

import "testing"

func TestJudgeGivesTheGravestKind(t *testing.T) {
	w := newWorld(t)
	c := w.config()
	c.Deny, c.ReadOnly = []Pattern{{"a/private", "deny"}, {"@/OUT/secret", "deny"}}, []Pattern{{"docs", "read_only"}}
	c.Deny[1].Glob = w.at(c.Deny[1].Glob)
	rules := New(c)
	for _, r := range []struct {
		access Access
		path   string
		want   Kind
	}{
		{Write, "@/W/src/a", 0}, {Read, "@/W/docs/a", 0}, {Read, "@/W/.git/config", 0}, {Read, "@/W/a", 0},
		{Read, "@/W/.grit/x", OwnFile}, {Write, "@/W", OwnFile}, {Write, "@/home/.config", OwnFile},
		{Read, "@/W/a/private/.env", Denied}, {Write, "@/W/a", Denied}, {Read, "@/OUT/secret", Denied},
		{Write, "@/W/docs/.mcp.json", ReadOnly},
		{Write, "@/W/.git/config", Git}, {Write, "@/W/.husky/.git/config", Git}, {Write, "@/OUT/.git/HEAD", Git},
		{Read, "@/home/.ssh/config", Secret}, {Write, "@/W/.husky/.env", Secret},
		{Write, "@/W/.mcp.json", Protected}, {Write, "@/home/.claude/settings.json", Protected},
		{Read, "@/OUT/x", Outside},
	} {
		var got Kind
		if d := rules.Judge(w.at(r.path), r.access); d != nil {
			got = d.Kind
		}
		if got != r.want {
			t.Errorf("access %d to %s: got kind %d, want %d", r.access, r.path, got, r.want)
		}
	}
}

func TestClientsFilesAreReadOnly(t *testing.T) {
	w := newWorld(t)
	var rows []row
	for _, name := range []string{
		".cursor/hooks.json", ".codex/hooks.json", ".claude/hooks/x.sh", ".opencode/plugins/x.js", ".github/mcp.json", ".github/hooks/a.json",
		"opencode.json", "sub/opencode.jsonc", ".config/opencode/plugins/x.js", ".kiro/settings/mcp.json", ".zed/settings.json", ".config/zed/settings.json",
		".copilot/mcp-config.json", ".codeium/windsurf/mcp_config.json", "a.code-workspace", ".devcontainer/devcontainer.json", ".Gemini/Hooks/x",
		"Code/User/profiles/7/mcp.json", ".vscode-server/data/User/mcp.json", "settings/cline_mcp_settings.json",
	} {
		rows = append(rows, row{Write, name, builtIn}, row{Read, name, ""})
	}
	for _, name := range []string{".github/workflows/ci.yml", "src/hooks/useX.ts", "hooks.json", ".claude/plans/a.md", ".kiro/specs/a.md", "src/plugins/x.js", "zed/settings.json"} {
		rows = append(rows, row{Write, name, ""})
	}
	w.check(t, w.config(), append(rows, row{Write, ".opencode", builtIn}, row{Write, ".kiro/settings", builtIn}))
}

func TestWindowsNames(t *testing.T) {
	w := newWorld(t, "W/.env", "W/.mcp.json", "W/private notes/x", "W/sub/.git/config", "W/privat~2/x", "W/readme.markdown")
	c := w.config()
	c.Deny = []Pattern{{"private notes", "deny"}}
	w.check(t, c, []row{
		{Write, "GRIT~1/policy.toml", "own"}, {Write, "new/grit~2/policy.toml", "own"}, {Write, ".grit./policy.toml", "own"}, {Read, ".grit::$INDEX_ALLOCATION/x", "own"},
		{Write, "sub/GIT~1/config", builtIn}, {Read, "ENV~1", builtIn}, {Write, "MCP~1.JSO", builtIn}, {Read, "PRIVAT~1/x", "deny"},
		{Read, "privat~2/x", ""}, {Write, "README~1.MAR", ""}, {Write, "notes~1.txt", ""}, {Write, "grit~/x", ""}, {Write, "grit~1.go", ""},
	})
}

func TestEnvFilesWithNoValues(t *testing.T) {
	w := newWorld(t)
	w.check(t, w.config(), []row{
		{Read, ".env.d.ts", ""}, {Read, ".env.example.local", ""}, {Read, ".env.local.sample.txt", ""}, {Read, ".env.schema.json", ""},
		{Read, ".env.ts", builtIn}, {Read, ".env.dist.local", builtIn}, {Read, ".env.examplecorp", builtIn}, {Read, ".env.sample-app", builtIn},
	})
}

func TestUnprotectWhereAllAgree(t *testing.T) {
	w := newWorld(t)
	c := w.config()
	c.UnprotectWhereAll = []Globs{{[]string{"**/.env"}, "upper"}, {[]string{"config"}, "lower"}}
	w.check(t, c, []row{{Read, "config/.env", ""}, {Read, ".env", "lower"}, {Read, "config/id_rsa", "upper"}, {Read, "id_rsa", builtIn}})
}

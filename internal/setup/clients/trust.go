package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// Each client runs hooks only once its user has trusted something, and keeps
// that in a file of its own. A file that cannot be read records no trust.

func readOrEmpty(path string) *File {
	f, err := Read(Location{Path: path})
	if err != nil {
		return &File{root: new(node)}
	}
	return f
}

func claudeUntrusted(c HookClient, _ *File, home, root string) string {
	path := filepath.Join(home, ".claude.json")
	if os.Getenv("CLAUDE_CONFIG_DIR") != "" {
		path = filepath.Join(c.Folder(home), ".claude.json")
	}
	f := readOrEmpty(path)
	for _, project := range f.root.get("projects").members() {
		if pathglob.Under(root, project.key) && f.literal(project.get("hasTrustDialogAccepted")) == "true" {
			return ""
		}
	}
	return "start claude here, and say that you trust this folder"
}

const codexReview = "start codex, and trust grit's hooks when it asks, or under /hooks; until then `codex exec` skips them in silence"

// Codex names a hook by its file, its event and its place, and stores a hash once the person has reviewed it.
func codexUntrusted(c HookClient, hooks *File, home, _ string) string {
	reviewed := readOrEmpty(filepath.Join(c.Folder(home), "config.toml")).root.get("hooks").get("state")
	for i, group := range hooks.root.get("hooks").get("PreToolUse").items() {
		j := slices.IndexFunc(group.get("hooks").items(), func(hook *node) bool { return c.hookProgram(hook) != "" })
		if j >= 0 && reviewed.get(fmt.Sprintf("%s:pre_tool_use:%d:%d", hooks.Path, i, j)).get("trusted_hash") != nil {
			return ""
		}
	}
	return codexReview
}

func geminiUntrusted(c HookClient, hooks *File, home, root string) string {
	if hooks.literal(hooks.root.get("security").get("folderTrust").get("enabled")) == "false" {
		return ""
	}
	for _, folder := range readOrEmpty(filepath.Join(c.Folder(home), "trustedFolders.json")).root.members() {
		if folder.text == "TRUST_FOLDER" && pathglob.Under(root, folder.key) || folder.text == "TRUST_PARENT" && pathglob.Under(root, filepath.Dir(folder.key)) {
			return ""
		}
	}
	return "start gemini here, and say that you trust this folder"
}

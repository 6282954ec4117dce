package contain

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// maxBelow bounds the search of a folder that a mutating call names.
const maxBelow = 250_000

// The names in this file are all folded.

func ownDenial(reason string) *Denial {
	return &Denial{
		Rule:   builtIn,
		Reason: reason,
		Hint:   "no setting lets a tool reach grit's own files; a person can edit them directly",
		Own:    true,
	}
}

func (r *Rules) owned(folded string) *Denial {
	if strings.Contains(folded, "/.grit/") || strings.HasSuffix(folded, "/.grit") ||
		slices.ContainsFunc(r.own, func(o ownPath) bool { return pathglob.Under(folded, o.folded) }) {
		return ownDenial("one of grit's own files")
	}
	return nil
}

// protected applies the built-in protection. Folders above the project are
// not judged: a person chose to work there.
func (r *Rules) protected(path, folded string, access Access) *Denial {
	rest, parent := folded, ""
	if pathglob.Under(folded, r.folded) {
		rest, parent = folded[len(r.folded):], filepath.Base(r.folded)
	}
	reason := ""
	for rest = strings.TrimPrefix(rest, "/"); rest != "" && reason == ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch last := rest == ""; {
		case last && isEnvFile(name):
			reason = "an environment file, which may hold secrets"
		case name == ".ssh" || name == ".gnupg" || last && isPrivateKey(name):
			reason = "a place for private keys"
		case access == Read:
		case runsCode(parent, name):
			reason = "read-only, since changing it could run code, unwrap grit or dodge a snapshot"
		case last && access == Write && isSettingsFolder(name):
			reason = "a folder for settings that can run code, so only files in it may be named"
		}
		parent = name
	}
	if reason == "" || slices.ContainsFunc(r.unprotect, func(p rule) bool { return p.Covers(path) }) {
		return nil
	}
	return &Denial{Rule: builtIn, Reason: reason, Hint: fmt.Sprintf("to allow it, add %q to unprotect", pathglob.Escape(r.spell(path)))}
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
	return true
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

func runsCode(parent, name string) bool {
	switch name {
	case ".git", ".envrc", ".husky", "cachedir.tag", ".mcp.json", ".claude.json", "claude_desktop_config.json":
		return true
	case "mcp.json":
		// VS Code keeps a person's own servers in Code/User.
		return parent == ".vscode" || parent == ".cursor" || parent == "user"
	case "tasks.json":
		return parent == ".vscode"
	case "config.toml":
		return parent == ".codex"
	}
	return (parent == ".claude" || parent == ".gemini") &&
		strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json")
}

// isSettingsFolder names the parents in runsCode. A folder that is filled
// elsewhere and then renamed to one of them would bring the settings with it.
func isSettingsFolder(name string) bool {
	return name == ".vscode" || name == ".cursor" || name == ".codex" || name == ".claude" || name == ".gemini"
}

// below looks for what a mutating call could carry off, or carry in, by naming
// a folder above it. found is the denial so far, which only one about grit's
// own files replaces.
func (r *Rules) below(path, folded string, found *Denial) *Denial {
	holding := func(what string, d *Denial) *Denial {
		d.Reason = fmt.Sprintf("a folder above %s, %s", what, d.Reason)
		d.Hint = "name the files in it one by one; if the tool only works in this folder, declare the argument as its workdir"
		return d
	}
	for _, o := range r.own {
		if pathglob.Under(o.folded, folded) {
			return holding(o.path, ownDenial("one of grit's own files"))
		}
	}
	// These need not exist yet: a rename could put them there.
	for _, p := range r.deny {
		if found == nil && p.IsRoot() && p.StartsIn(folded) {
			found = holding(p.Pattern.Glob, &Denial{Rule: p.Rule, Reason: "which is denied"})
		}
	}
	for _, p := range r.readOnly {
		if found == nil && p.StartsIn(folded) {
			found = holding(p.Pattern.Glob, &Denial{Rule: p.Rule, Reason: "which is read-only"})
		}
	}

	seen := 0
	_ = filepath.WalkDir(path, func(entry string, _ fs.DirEntry, err error) error {
		if seen++; seen > maxBelow {
			err = fmt.Errorf("it holds over %d files", maxBelow)
		}
		if err != nil && !isMissing(err) && found == nil {
			found = &Denial{
				Rule:   resolution,
				Reason: fmt.Sprintf("a folder that grit cannot search for denied files: %v", err),
				Hint:   "name the files in it one by one",
			}
		}
		if seen > maxBelow {
			return fs.SkipAll
		}
		if entry == path {
			return nil
		}
		folded, name := pathglob.Fold(entry), strings.TrimPrefix(entry[len(path):], "/")
		if d := r.owned(folded); d != nil {
			found = holding(name, d)
			return fs.SkipAll
		}
		if found == nil {
			// WorkIn, since a settings folder with no settings in it may move.
			if d := r.restricted(entry, folded, WorkIn); d != nil {
				found = holding(name, d)
			}
		}
		return nil
	})
	return found
}

package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/policy"
)

// sandboxFor derives a server's sandbox from its policy. It is nil if that is off.
func sandboxFor(proj *project.Project, pol *policy.Policy, server *policy.Server) (*contain.Sandbox, error) {
	c := server.Child
	if c.Sandbox == policy.SandboxOff {
		return nil, nil
	}
	// Only what exists can be masked, and keys are made on first use.
	if err := os.MkdirAll(proj.Keys(), 0o700); err != nil {
		return nil, hint.With(fmt.Errorf("cannot make the key folder: %w", err), "make %s a folder that you can write", proj.Keys())
	}
	s := &contain.Sandbox{
		Config: contain.Config{
			Project: pol.Root(), Home: proj.Home, Own: append([]string{proj.Keys()}, pol.Files...),
			// Denied and not owned, so that a server's files may still be kept in the personal project.
			Deny:     append(patterns(pol.Deny), contain.Pattern{Glob: proj.PersonalRoot()}),
			ReadOnly: patterns(pol.ReadOnly), Unprotect: patterns(pol.Unprotect), UnprotectWhereAll: globLists(pol.UnprotectWhereAll),
		},
		Read: c.Read, Write: c.Write, ExtraRead: slices.Clone(c.ExtraRead), ExtraWrite: slices.Clone(c.ExtraWrite), Files: server.Files,
		Network: c.Network, Require: c.Sandbox == policy.SandboxRequire,
	}
	if server.Profile == "git" {
		admitGit(s)
	}
	return s, nil
}

// admitGit lets git read who is committing, and write a repository's state,
// but not the parts of it that run code.
func admitGit(s *contain.Sandbox) {
	s.ExtraRead = append(s.ExtraRead, "~/.gitconfig", "~/.config/git/config", "~/.config/git/ignore", "~/.config/git/attributes")
	for _, root := range s.Write {
		state := filepath.Join(root, ".git")
		if info, err := os.Lstat(state); err == nil && info.IsDir() {
			s.ExtraWrite = append(s.ExtraWrite, state)
			s.Config.ReadOnly = append(s.Config.ReadOnly,
				contain.Pattern{Glob: filepath.Join(state, "hooks")}, contain.Pattern{Glob: filepath.Join(state, "config")})
		}
	}
}

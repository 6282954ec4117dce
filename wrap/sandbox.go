package wrap

import (
	"fmt"
	"os"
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
	for _, glob := range c.Deny {
		s.Config.Deny = append(s.Config.Deny, contain.Pattern{Glob: glob})
	}
	for _, glob := range c.ReadOnly {
		s.Config.ReadOnly = append(s.Config.ReadOnly, contain.Pattern{Glob: glob})
	}
	admitGit(s, server, pol.Files)
	return s, nil
}

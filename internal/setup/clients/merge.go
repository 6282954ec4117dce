package clients

import (
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// Codex lays a project's entry over the user's, key by key. A wrapped entry
// needs its command and its args to come from one file, so wrapping a project's
// entry gives it both, and the user's is wrapped only once no project takes half of it.

// layOver completes f's entries from those of the user's file.
func (f *File) layOver(user *File) {
	for _, s := range f.Servers {
		i := slices.IndexFunc(user.Servers, func(base *Server) bool { return base.Key == s.Key && base.Command != nil })
		if i < 0 || s.HTTP || s.Fault != nil {
			continue
		}
		s.base = user.Servers[i]
		switch {
		case s.command == nil && s.args != nil:
			s.form, s.SettingsOnly = inherited, false
			args, err := s.arguments()
			s.Fault = err
			if err == nil {
				s.Command = append([]string{s.base.Command[0]}, args...)
			}
			if len(args) > 0 && args[0] == "run" && slices.Contains(args, "--") && s.base.Wrapper != nil {
				s.Command, s.SettingsOnly = nil, true // These args were written for the wrapper.
			}
		case s.command != nil && s.args == nil:
			s.Command = append(s.Command, s.base.Command[1:]...)
		}
	}
}

// takesHalf reports whether an entry has only one of command and args.
func (s *Server) takesHalf() bool { return s.Command != nil && (s.command == nil) != (s.args == nil) }

// CheckMerged says why a project's entry cannot start as the client merges it.
func (s *Server) CheckMerged() error {
	if s.base == nil || s.base.Wrapper == nil || !s.takesHalf() {
		return nil
	}
	return errors.New("it takes half of its command from the wrapped entry in " + s.file.Base + ", and so cannot start")
}

// CheckOverlays says which project would be broken if this entry of a user's
// file were wrapped. planned has the files that have been read, with their edits.
func (s *Server) CheckOverlays(root, home string, planned []*File) error {
	c := s.file.client()
	if !c.mergesTables || s.file.Root != "" {
		return nil
	}
	// The client reads the files of only those projects that it lists as trusted.
	roots := []string{root}
	for _, trusted := range s.file.root.get("projects").members() {
		roots = append(roots, trusted.key)
	}
	for _, folder := range roots {
		for _, l := range existing(c.projectFiles(folder, home), []Location{s.file.Location}) {
			f, err := Read(l)
			if i := slices.IndexFunc(planned, func(f *File) bool { return sameFile(f.Path, l.Path) }); i >= 0 {
				f, err = planned[i], nil
			}
			if err == nil && slices.ContainsFunc(f.Servers, func(o *Server) bool { return o.Key == s.Key && o.takesHalf() && !o.wrapping }) {
				return hint.With(fmt.Errorf("%s takes half of its command from this entry, and would no longer start", l.Name()),
					"run `%s` first", Shell("grit", "-C", folder, "install", "--all"))
			}
		}
	}
	return nil
}

package clients

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Wrap makes the entry start "program run --name name --" and then its own
// command. The server must have a Command and no Wrapper.
func (s *Server) Wrap(program, name string) {
	prefix := `"run", "--name", ` + Quote(name) + `, "--", ` + s.source(s.command.start, s.command.end)
	switch {
	case s.args == nil:
		s.edit(s.command.end, s.command.end, s.command.argsLead+"["+prefix+"]")
	case len(s.args.children) == 0:
		// The space is how Unwrap tells a list that was empty from one that Wrap made.
		s.edit(s.args.start+1, s.args.start+1, prefix+" ")
	default:
		first := s.args.children[0].start
		s.edit(first, first, prefix+separator(s.file.data, first))
	}
	s.SetProgram(program)
}

// SetProgram changes the path by which the entry starts grit.
func (s *Server) SetProgram(program string) {
	s.edit(s.command.start, s.command.end, Quote(program))
}

// Unwrap undoes Wrap, or its like written by hand. The server must have a
// Command and a Wrapper.
func (s *Server) Unwrap() {
	args := s.args.children
	prefix, rest := args[:len(args)-len(s.Command)+1], args[len(args)-len(s.Command)+1:]
	program := prefix[len(prefix)-1]
	s.edit(s.command.start, s.command.end, s.source(program.start, program.end))

	// Of the text after each removed item, its comments stay.
	comma := regexp.MustCompile(`^((?:\s|(?://|#).*\n|/\*(?s:.*?)\*/)*),`)
	comments := ""
	for i, item := range prefix[:len(prefix)-1] {
		if gap := comma.ReplaceAllString(s.source(item.end, prefix[i+1].start), "$1"); strings.TrimSpace(gap) != "" {
			comments += gap
		}
	}
	end := s.args.end - 1
	if len(rest) > 0 {
		end = rest[0].start
	}
	last := s.source(program.end, end)
	made := last == "" && comments == "" && s.args.start > s.command.end &&
		s.source(s.command.end, prefix[0].start) == s.command.argsLead+"["
	if made {
		s.edit(s.command.end, s.args.end, "")
		return
	}
	last = strings.TrimPrefix(comma.ReplaceAllString(last, "$1"), " ")
	if len(rest) > 0 && strings.TrimSpace(last) == "" {
		last = ""
	}
	s.edit(prefix[0].start, end, comments+last)
}

func (s *Server) source(start, end int) string { return string(s.file.data[start:end]) }

func (s *Server) edit(start, end int, with string) {
	s.file.edits = append(s.file.edits, udiff.Edit{Start: start, End: end, New: with})
}

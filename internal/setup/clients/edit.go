package clients

import (
	"strings"
)

// Wrap makes the entry start "program run --name name --" and then its own
// command. The server must have a Command and no Wrapper.
func (s *Server) Wrap(program, name string) {
	prefix := `"run", "--name", ` + Quote(name) + `, "--", ` + s.source(s.command.start, s.command.end)
	switch {
	case s.args == nil:
		s.file.edit(s.command.end, s.command.end, s.command.argsLead+"["+prefix+"]")
	case len(s.args.children) == 0:
		// The space is how Unwrap tells a list that was empty from one that Wrap made.
		s.file.edit(s.args.start+1, s.args.start+1, prefix+" ")
	default:
		first := s.args.children[0].start
		s.file.edit(first, first, prefix+separator(s.file.data, first))
	}
	s.SetProgram(program)
}

// SetProgram changes the path by which the entry starts grit.
func (s *Server) SetProgram(program string) {
	s.file.edit(s.command.start, s.command.end, Quote(program))
}

// Unwrap undoes Wrap, or its like written by hand. The server must have a
// Command and a Wrapper.
func (s *Server) Unwrap() {
	args := s.args.children
	prefix, rest := args[:len(args)-len(s.Command)+1], args[len(args)-len(s.Command)+1:]
	program := prefix[len(prefix)-1]
	s.file.edit(s.command.start, s.command.end, s.source(program.start, program.end))

	// Of the text after each removed item, its comments stay.
	comments := ""
	for i, item := range prefix[:len(prefix)-1] {
		comments += s.file.commentsIn(item.end, prefix[i+1].start)
	}
	end := s.args.end - 1
	if len(rest) > 0 {
		end = rest[0].start
	}
	last := s.source(program.end, end)
	made := last == "" && comments == "" && s.args.start > s.command.end &&
		s.source(s.command.end, prefix[0].start) == s.command.argsLead+"["
	if made {
		s.file.edit(s.command.end, s.args.end, "")
		return
	}
	last = strings.TrimPrefix(withoutComma(last), " ")
	if len(rest) > 0 && strings.TrimSpace(last) == "" {
		last = ""
	}
	s.file.edit(prefix[0].start, end, comments+last)
}

func (s *Server) source(start, end int) string { return string(s.file.data[start:end]) }

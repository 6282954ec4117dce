package clients

import (
	"errors"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// CheckWrap says why Wrap could not be given these.
func (s *Server) CheckWrap(program, name string) error {
	if s.form == oneString && Shell(program, name) != program+" "+name {
		return errCommandHasArguments()
	}
	if s.base != nil && s.args == nil && len(s.base.Command) > 1 {
		return hint.With(errors.New("it takes its args from "+s.file.Base+", which may be private"), `give it "args" of its own`)
	}
	return nil
}

// Wrap makes the entry start "program run --name name --" and then its own
// command. The server must have a Command and no Wrapper, and pass CheckWrap.
func (s *Server) Wrap(program, name string) {
	s.wrapping = true
	prefix := `"run", "--name", ` + Quote(name) + `, "--", `
	switch s.form {
	case oneString:
		s.file.edit(s.command.start+1, s.command.start+1, program+" run --name "+name+" -- ")
	case oneList:
		s.file.edit(s.command.start, s.command.start, Quote(program)+", "+prefix)
	case inherited:
		s.prependArgs(prefix + Quote(s.Command[0]))
		s.file.edit(s.args.end, s.args.end, s.args.partnerLead+inheritedMark+Quote(program))
	case separate:
		s.prependArgs(prefix + s.source(s.command.start, s.command.end))
		s.SetProgram(program)
	}
}

// inheritedMark is a second space before a command that Wrap added. It tells Unwrap that the entry had none.
const inheritedMark = " "

func (s *Server) prependArgs(prefix string) {
	switch {
	case s.args == nil:
		s.file.edit(s.command.end, s.command.end, s.command.partnerLead+"["+prefix+"]")
	case len(s.args.children) == 0:
		// The space is how Unwrap tells a list that was empty from one that Wrap made.
		s.file.edit(s.args.start+1, s.args.start+1, prefix+" ")
	default:
		first := s.args.children[0].start
		s.file.edit(first, first, prefix+separator(s.file.data, first))
	}
}

// SetProgram changes the path by which the entry starts grit.
func (s *Server) SetProgram(program string) {
	if s.form == oneString {
		program += strings.TrimPrefix(s.command.text, s.Wrapper.Program)
	}
	s.file.edit(s.command.start, s.command.end, Quote(program))
}

// Unwrap undoes Wrap, or its like written by hand. The server must have a
// Command and a Wrapper.
func (s *Server) Unwrap() {
	if s.form == oneString {
		const end = " -- "
		s.file.edit(s.command.start+1, s.command.start+strings.Index(s.file.literal(s.command), end)+len(end), "")
		return
	}
	args := s.args.children
	prefix, rest := args[:len(args)-len(s.Command)+1], args[len(args)-len(s.Command)+1:]
	program := prefix[len(prefix)-1]

	// Of the text after each removed item, its comments stay.
	comments := ""
	for i, item := range prefix[:len(prefix)-1] {
		comments += s.file.commentsIn(item.end, prefix[i+1].start)
	}
	switch {
	case s.form == oneList:
		s.file.edit(prefix[0].start, program.start, comments)
		return
	case s.commandWasAdded(program.text):
		s.file.edit(s.args.end, s.command.end, "")
	default:
		s.file.edit(s.command.start, s.command.end, s.source(program.start, program.end))
	}
	end := s.args.end - 1
	if len(rest) > 0 {
		end = rest[0].start
	}
	last := s.source(program.end, end)
	made := last == "" && comments == "" && s.args.start > s.command.end &&
		s.source(s.command.end, prefix[0].start) == s.command.partnerLead+"["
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

// commandWasAdded reports whether Wrap gave the entry its command, and the user's file still has the server's.
func (s *Server) commandWasAdded(program string) bool {
	return s.base != nil && s.base.Command[0] == program && s.args.end < s.command.start &&
		s.source(s.args.end, s.command.start) == s.args.partnerLead+inheritedMark
}

func (s *Server) source(start, end int) string { return string(s.file.data[start:end]) }

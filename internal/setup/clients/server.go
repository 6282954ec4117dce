package clients

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// A Server is one entry of a configuration.
type Server struct {
	Key string
	// Project is the folder that an entry in a user's file is limited to, if any.
	Project string
	// Command is the server's own command line as written, without grit. It is
	// nil if the entry is HTTP or has a Fault.
	Command []string
	// HTTP says that the client reaches the server by its URL.
	HTTP bool
	// Fault says why grit cannot work with the entry.
	Fault error
	// Wrapper is nil unless the entry starts grit.
	Wrapper *Wrapper

	file                 *File
	entry, command, args *node
}

// A Wrapper is the "grit run" in front of a server, and its flags.
type Wrapper struct {
	Program           string
	Name, Dir, Policy string
}

// Gone reports whether the entry starts grit from a place where it no longer is.
func (w *Wrapper) Gone() bool { return filepath.IsAbs(w.Program) && !isFile(w.Program) }

func newServer(f *File, entry *node, project string) *Server {
	s := &Server{Key: entry.key, Project: project, file: f, entry: entry, command: entry.get("command"), args: entry.get("args")}
	if s.command == nil && cmp.Or(entry.get("url"), entry.get("httpUrl"), entry.get("serverUrl")) != nil {
		s.HTTP = true
		return s
	}
	s.Command, s.Fault = s.words()
	if s.Fault == nil && IsGrit(s.Command[0]) {
		s.Command, s.Fault = s.parseWrapper(s.Command)
	}
	return s
}

// IsGrit reports whether program is taken to be grit: grit-1.2 is.
func IsGrit(program string) bool { return strings.HasPrefix(filepath.Base(program), "grit") }

func (s *Server) words() ([]string, error) {
	if !s.command.is(text) || s.command.text == "" {
		return nil, hint.With(errors.New("it has no command"), `give it a "command", as a string`)
	}
	words := []string{s.command.text}
	if s.args != nil {
		if !s.args.is(list) || slices.ContainsFunc(s.args.children, func(n *node) bool { return !n.is(text) }) {
			return nil, hint.With(errors.New("its args are not a list of strings"), `write "args" as a list, with each item in quotes`)
		}
		for _, arg := range s.args.children {
			words = append(words, arg.text)
		}
	}
	// Some clients split a command at its spaces; grit would look for one program of that name.
	if first, _, spaced := strings.Cut(words[0], " "); spaced && (!strings.Contains(first, "/") || isFile(first)) && !isFile(words[0]) {
		return nil, hint.With(errors.New("its command has arguments in it"), `keep only the program in "command", and move the rest to "args"`)
	}
	return words, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// parseWrapper sets s.Wrapper if words are a "grit run", and returns the command behind it.
func (s *Server) parseWrapper(words []string) ([]string, error) {
	end := slices.Index(words, "--")
	if end < 0 || !slices.Contains(words[:end], "run") {
		return words, nil
	}
	s.Wrapper = &Wrapper{Program: words[0]}
	flags := map[string]*string{"name": &s.Wrapper.Name, "C": &s.Wrapper.Dir, "policy": &s.Wrapper.Policy}
	for i := 1; i < end; i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		if field := flags[name]; field != nil && strings.HasPrefix(words[i], "-") {
			if *field = value; !joined {
				i++
				*field = words[i]
			}
		}
	}
	if end == len(words)-1 {
		return nil, hint.With(errors.New("it gives grit no server to run"), "put the server's command after --")
	}
	return words[end+1:], nil
}

// Dir returns the folder that the client starts the server in, or "" if that is
// wherever the client was started.
func (s *Server) Dir(home string) string {
	dir := cmp.Or(s.Project, s.file.Dir)
	var moves []string
	if cwd := s.entry.get("cwd"); cwd.is(text) {
		moves = append(moves, cwd.text)
	}
	if s.Wrapper != nil && s.Wrapper.Dir != "" {
		moves = append(moves, s.Wrapper.Dir)
	}
	for _, move := range moves {
		to, err := s.expand(move, home)
		switch {
		case err == nil && filepath.IsAbs(to):
			dir = to
		case err == nil && dir != "":
			dir = filepath.Join(dir, to)
		default:
			dir = ""
		}
	}
	return dir
}

// Launch returns the server's command and the variables that the entry sets, as
// NAME=value, with placeholders filled in as the client would. The error names
// the first placeholder that had to be left as it is.
func (s *Server) Launch(home string) (command, env []string, err error) {
	words := slices.Clone(s.Command)
	for _, variable := range s.entry.get("env").members() {
		value := variable.text
		if variable.is(other) {
			value = string(s.file.data[variable.start:variable.end])
		}
		words = append(words, variable.key+"="+value)
	}
	for i := range words {
		var unfilled error
		words[i], unfilled = s.expand(words[i], home)
		err = cmp.Or(err, unfilled)
	}
	return slices.Clip(words[:len(s.Command)]), words[len(s.Command):], err
}

func (s *Server) expand(word, home string) (string, error) {
	var err error
	word = regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllStringFunc(word, func(placeholder string) string {
		name, fallback, optional := strings.Cut(strings.TrimPrefix(placeholder[2:len(placeholder)-1], "env:"), ":-")
		value := cmp.Or(os.Getenv(name), fallback)
		switch name {
		case "workspaceFolder":
			value = cmp.Or(s.Project, s.file.Root, ".")
		case "userHome":
			value = home
		case "pathSeparator", "/":
			value = "/"
		}
		if value == "" && !optional {
			err = fmt.Errorf("%s has no value outside the client", placeholder)
			return placeholder
		}
		return value
	})
	return word, err
}

// String tells the server from the others in its file.
func (s *Server) String() string {
	if s.Project != "" {
		return s.Key + " (in " + s.Project + ")"
	}
	return s.Key
}

// InitCommand returns the command that declares the server's tools.
func (s *Server) InitCommand() string {
	if s.Project != "" {
		return Shell("grit", "-C", s.Project, "init", "--config", s.file.Path, "--name", s.Key)
	}
	return Shell("grit", "init", "--config", s.file.Name(), "--name", s.Key)
}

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
	// nil if the entry is HTTP, is SettingsOnly or has a Fault. Behind a Wrapper
	// with a URL, it is the flags from --url on.
	Command []string
	// HTTP says that the client reaches the server by its URL, with Headers as "Name: value".
	HTTP    bool
	URL     string
	Headers []string
	// SettingsOnly says that the entry adjusts a server that is defined elsewhere.
	SettingsOnly bool
	// Disabled says that the client does not start the server for now.
	Disabled bool
	// Fault says why grit cannot work with the entry.
	Fault error
	// Wrapper is nil unless the entry starts grit.
	Wrapper *Wrapper

	file                      *File
	entry, command, args, env *node
	form                      form
	base                      *Server // the user's entry that this one is laid over, which has a Command
	wrapping                  bool    // Wrap has been called
}

// A form is a way to write a command line.
type form int

const (
	separate  form = iota // command is the program, and args has the rest
	oneList               // args has it all, and command is its first item
	oneString             // command has arguments in it, and args may have more
	inherited             // there is only args, and the program is base's
)

// A Wrapper is the "grit run" in front of a server, and its flags.
type Wrapper struct {
	Program                  string
	Name, Dir, Policy, Agent string
	URL                      string // as written, for a remote server
	Monitor                  bool
}

func newServer(f *File, entry *node, project string) *Server {
	s := &Server{
		Key: entry.key, Project: project, Disabled: entry.get("enabled").says("false") || entry.get("disabled").says("true"),
		file: f, entry: entry, command: entry.get("command"), args: entry.get("args"), env: cmp.Or(entry.get("env"), entry.get("environment")),
	}
	url := s.urlNode()
	switch {
	case s.command == nil && url != nil:
		s.HTTP, s.URL = true, url.text
		for _, header := range cmp.Or(entry.get("headers"), entry.get("http_headers")).members() {
			s.Headers = append(s.Headers, header.key+": "+header.text)
		}
		return s
	case s.command == nil && (f.client().mergesTables || s.args == nil && cmp.Or(entry.get("enabled"), entry.get("disabled"), entry.get("settings")) != nil):
		s.SettingsOnly = true
		return s
	case len(s.command.items()) > 0 && s.args == nil:
		s.form, s.args, s.command = oneList, s.command, s.command.children[0]
	case s.command.is(table): // Zed once nested the three.
		s.args, s.env, s.command = s.command.get("args"), s.command.get("env"), s.command.get("path")
	}
	s.Command, s.Fault = s.words()
	if s.Fault == nil && IsGrit(s.Command[0]) {
		s.Command, s.Fault = s.parseWrapper(s.Command)
	}
	return s
}

func (f *File) client() client { return clientNamed(f.Client) }

// IsGrit reports whether program is taken to be grit: grit-1.2 is.
func IsGrit(program string) bool { return strings.HasPrefix(filepath.Base(program), "grit") }

func (s *Server) words() ([]string, error) {
	if !s.command.is(str) || strings.TrimSpace(s.command.text) == "" {
		return nil, hint.With(errors.New("it has no command"), `give it a "command", as a string`)
	}
	args, err := s.arguments()
	if err != nil || s.form == oneList {
		return args, err
	}
	// Some clients split a command at its spaces; grit would look for one program of that name.
	program := s.command.text
	first, _, spaced := strings.Cut(program, " ")
	splits := s.file.client().splitsCommand && first != ""
	switch {
	case !spaced, isFile(program), windowsPath().MatchString(program), strings.Contains(first, "/") && !isFile(first) && !IsGrit(first):
		return append([]string{program}, args...), nil
	case splits && (!IsGrit(first) || strings.Contains(s.file.literal(s.command), " -- ")):
		s.form = oneString
		return append(strings.Fields(program), args...), nil
	}
	return nil, errCommandHasArguments()
}

func errCommandHasArguments() error {
	return hint.With(errors.New("its command has arguments in it"), `keep only the program in "command", and move the rest to "args"`)
}

func (s *Server) arguments() (words []string, err error) {
	if s.args != nil && (!s.args.is(list) || slices.ContainsFunc(s.args.children, func(n *node) bool { return !n.is(str) })) {
		return nil, hint.With(errors.New("its args are not a list of strings"), `write "args" as a list, with each item in quotes`)
	}
	for _, arg := range s.args.items() {
		words = append(words, arg.text)
	}
	return words, nil
}

func windowsPath() *regexp.Regexp {
	return regexp.MustCompile(`^([A-Z]:/|[A-Za-z]:\\|\\\\\w|\.\.?\\\w|%\w+%)`)
}

// OnWindows reports whether Windows runs the entry, and so could not start this grit.
func (s *Server) OnWindows() bool {
	program := strings.ToLower(s.Command[0])
	words := s.Command
	if cwd := s.entry.get("cwd"); cwd.is(str) {
		words = append(slices.Clip(words), cwd.text)
	}
	return strings.Contains(s.file.Path, "/AppData/Roaming/") || slices.ContainsFunc(words, windowsPath().MatchString) ||
		strings.Contains(program, `\`) || slices.Contains([]string{"cmd", "powershell", "wsl"}, program) ||
		slices.Contains([]string{".exe", ".cmd", ".bat"}, filepath.Ext(program))
}

// StartsGritItself reports whether the entry reaches "grit run" by way of another program, such as a shell.
func (s *Server) StartsGritItself() bool {
	return s.Wrapper == nil && regexp.MustCompile(`(^|[\s/;&])grit +(-C +\S+ +)?run\s`).MatchString(strings.Join(s.Command, " "))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// parseWrapper sets s.Wrapper if words are a "grit run", and returns the command behind it.
func (s *Server) parseWrapper(words []string) ([]string, error) {
	end := slices.Index(words, "--")
	url := slices.IndexFunc(words, func(word string) bool { return word == "--url" || strings.HasPrefix(word, "--url=") })
	remote := end < 0 && url > 0 && slices.Contains(words, "run")
	if remote {
		words, end = append(slices.Clip(words), "--"), len(words)
	}
	if end < 0 || !slices.Contains(words[:end], "run") {
		return words, nil
	}
	s.Wrapper = &Wrapper{Program: words[0]}
	flags := map[string]*string{"name": &s.Wrapper.Name, "C": &s.Wrapper.Dir, "policy": &s.Wrapper.Policy, "agent": &s.Wrapper.Agent, "url": &s.Wrapper.URL}
	for i := 1; i < end; i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		if name == "monitor" && strings.HasPrefix(words[i], "-") {
			s.Wrapper.Monitor = value != "false"
		}
		if field := flags[name]; field != nil && strings.HasPrefix(words[i], "-") {
			*field = value
			if !joined {
				i++
				*field = words[i]
			}
		}
	}
	if remote {
		return words[url:end], nil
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
	cwd := s.entry.get("cwd")
	if cwd == nil && s.base != nil {
		cwd = s.base.entry.get("cwd")
	}
	if cwd.is(str) && !s.file.client().ignoresCwd {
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
// the first placeholder that had to be left as it is. The variables in supplied
// get their values later, so a placeholder in or for one of them is no error.
func (s *Server) Launch(home string, supplied ...string) (command, env []string, err error) {
	words := slices.Clone(s.Command)
	variables := s.env.members()
	if s.base != nil {
		variables = slices.Concat(s.base.env.members(), variables)
	}
	for _, variable := range variables {
		if !slices.Contains(supplied, variable.key) {
			words = append(words, variable.key+"="+variable.text)
		}
	}
	for i := range words {
		var unfilled error
		words[i], unfilled = s.expand(words[i], home, supplied...)
		err = cmp.Or(err, unfilled)
	}
	return slices.Clip(words[:len(s.Command)]), words[len(s.Command):], err
}

func (s *Server) expand(word, home string, supplied ...string) (string, error) {
	if !strings.ContainsAny(word, "${") {
		return word, nil
	}
	pattern := `\$\{[^}]*\}|\{env:\w+\}`
	if s.file.client().bareVariables {
		pattern += `|\$[A-Za-z_]\w*`
	}
	var err error
	word = regexp.MustCompile(pattern).ReplaceAllStringFunc(word, func(placeholder string) string {
		name, fallback, optional := strings.Cut(strings.TrimPrefix(strings.Trim(placeholder, "${}"), "env:"), ":-")
		if slices.Contains(supplied, name) {
			return placeholder
		}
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

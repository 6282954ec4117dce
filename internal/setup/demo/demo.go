// Package demo tells grit's story with the real binary, in a temporary project
// and home. It checks each thing that it claims, and fails if one is not so.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fatih/color"

	"github.com/grit-mcp/grit/internal/state/conversation"
)

const (
	thesis = "Three years of work.\n"
	notes  = "# Notes\n\nThe thesis is in drafts/.\n\nTo do:\n"
	mine   = "- Call the library.\n"
)

type story struct {
	ctx           context.Context
	w             io.Writer
	self          string
	base, project string
	calls         int
	err           error // the first thing that was not as told
}

// Run writes the story to w. self is grit's binary.
func Run(ctx context.Context, w io.Writer, self string) error {
	base, err := os.MkdirTemp("", "grit-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(base)
	base, err = filepath.EvalSymlinks(base)
	if err != nil {
		return err
	}
	s := &story{ctx: ctx, w: w, self: self, base: base, project: filepath.Join(base, "project")}
	if err := s.setUp(); err != nil {
		return err
	}
	s.tell()
	return s.err
}

func (s *story) tell() {
	fmt.Fprintln(s.w, "A temporary project holds notes.md, drafts/thesis.md and .env.")
	fmt.Fprintln(s.w, "The agent is a script that calls grit's hooks as Claude Code does. Everything else is real.")

	s.heading("1. You ask for something. The agent reaches for your secrets, and is denied.")
	s.prompt("Tidy up this project")
	ran := s.shell("cat .env")
	s.check(!ran, "the secret was read")

	s.heading("2. It edits your notes, and runs a careless command. grit allows what it can undo.")
	s.edit("notes.md", "The thesis is in drafts/.", "All tidy now.")
	s.shell("rm -rf drafts")
	s.check(s.read("drafts/thesis.md") == "" && s.read("notes.md") != notes, "the agent was stopped")

	s.heading("3. Before you notice, you add a line of your own to the same notes.")
	s.person("echo '" + strings.TrimSpace(mine) + "' >> notes.md")

	s.heading("4. See what the agent did.")
	s.grit("log")
	s.grit("diff", "--stat")

	s.heading("5. One command takes the whole prompt back, and keeps your line.")
	s.grit("undo")
	s.person("cat drafts/thesis.md notes.md")
	s.check(s.read("drafts/thesis.md") == thesis, "the thesis did not come back")
	s.check(s.read("notes.md") == notes+mine, "the notes are not as you had them")

	s.heading("6. The agent hears of it at your next prompt, and all of it stands in a signed chain.")
	told := s.prompt("Try again, and keep my thesis")
	s.check(strings.Contains(told, "drafts/thesis.md"), "the agent was not told")
	s.grit("audit", "verify")

	s.heading("To guard a project of your own, run `grit install --all` in it.")
}

func (s *story) setUp() error {
	err := errors.Join(
		os.MkdirAll(filepath.Join(s.project, "drafts"), 0o755),
		os.Mkdir(filepath.Join(s.project, ".grit"), 0o700),
		s.write(".env", "PASSWORD="+rand.Text()+"\n"),
		s.write("notes.md", notes),
		s.write("drafts/thesis.md", thesis),
	)
	if err != nil {
		return err
	}
	// This is all of `install --all` that a client needs which runs the hooks by itself.
	return conversation.Open(filepath.Join(s.base, "home", ".config", "grit")).Register(s.project)
}

func (s *story) write(name, content string) error {
	return os.WriteFile(filepath.Join(s.project, name), []byte(content), 0o644)
}

// read returns a file's content, or "" if there is none.
func (s *story) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.project, name))
	return string(content)
}

func (s *story) check(ok bool, otherwise string) {
	if !ok && s.err == nil {
		s.err = errors.New("the demo went wrong: " + otherwise)
	}
}

func (s *story) heading(text string) { fmt.Fprintf(s.w, "\n%s\n", color.New(color.Bold).Sprint(text)) }

func (s *story) act(line string) { fmt.Fprintln(s.w, color.CyanString("%s", line)) }

func (s *story) show(output string) {
	for line := range strings.Lines(output) {
		fmt.Fprintln(s.w, strings.TrimRight("  "+line, " \n"))
	}
}

// run returns what a program prints. It must succeed.
func (s *story) run(input []byte, program string, args ...string) string {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.project, bytes.NewReader(input), &stdout, &stderr
	cmd.Env = []string{"HOME=" + filepath.Join(s.base, "home"), "PATH=/usr/bin:/bin", "TZ=" + os.Getenv("TZ")}
	err := cmd.Run()
	s.check(err == nil, fmt.Sprintf("%s: %v: %s", strings.Join(args, " "), err, &stderr))
	return stdout.String()
}

func (s *story) grit(args ...string) {
	s.act("$ grit " + strings.Join(args, " "))
	s.show(s.run(nil, s.self, args...))
}

func (s *story) person(command string) {
	s.act("$ " + command)
	s.show(s.run(nil, "/bin/sh", "-c", command))
}

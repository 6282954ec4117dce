// Package demo tells grit's story with the real binary, in a temporary project
// and home. It checks each thing that it claims, and fails if one is not so.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fatih/color"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/setup/dial"
)

const (
	policy = `version = 1

[servers.demo.tools.write]
paths = ["path"]

[servers.demo.tools.delete]
paths = ["path"]
`
	thesis = "Three years of work.\n"
)

type story struct {
	ctx           context.Context
	w             io.Writer
	self          string
	base, project string
	err           error // the first thing that was not as told
}

// Run writes the story to w. self is grit's binary, and serve the arguments that make it call Serve.
func Run(ctx context.Context, w io.Writer, self string, serve ...string) error {
	base, err := os.MkdirTemp("", "grit-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(base)
	if base, err = filepath.EvalSymlinks(base); err != nil {
		return err
	}
	s := &story{ctx: ctx, w: w, self: self, base: base, project: filepath.Join(base, "project")}
	if err := s.setUp(); err != nil {
		return err
	}
	cmd := s.command(append([]string{"run", "--name", "demo", "--", self}, serve...)...)
	cmd.Stderr = os.Stderr
	session, err := dial.Command(ctx, cmd)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "A temporary project holds draft.md, thesis.md, and a link, shared, that leads out of it.")
	fmt.Fprintln(w, "An agent works in it through: grit run -- <a server that trusts every path>")

	s.heading("1. A write inside the project is allowed.")
	s.call(session, "write", fileArguments{"todo.txt", "buy milk"})
	s.check(s.read("todo.txt") == "buy milk", "the write was not made")

	s.heading("2. A write through the link is denied.")
	s.call(session, "write", fileArguments{"shared/todo.txt", "buy milk"})
	s.check(s.read("shared/todo.txt") == "", "the write escaped")

	s.heading("3. A careless tool deletes more than it named. grit measures the disk, not the claim.")
	s.call(session, "delete", fileArguments{Path: "draft.md"})
	s.check(s.read("thesis.md") == "", "the tool was careful")
	s.check(session.Close() == nil, "grit run did not end well")
	s.grit(0, "log")

	s.heading("4. One command brings both files back.")
	s.grit(0, "rollback", "last")
	s.check(s.read("thesis.md") == thesis && s.read("draft.md") != "", "the files did not come back")

	s.heading("5. The log is a signed chain. Rewrite the denial in it, and that shows.")
	s.grit(0, "audit", "verify")
	const segment = ".grit/audit/000001.jsonl"
	fmt.Fprintf(w, "(in %s, \"denied\" becomes \"allowed\")\n", segment)
	s.check(s.write(segment, strings.Replace(s.read(segment), `"denied"`, `"allowed"`, 1)) == nil, "the log could not be edited")
	s.grit(1, "audit", "verify")

	s.heading("To guard a server of your own, put `grit run --` before its command, or run `grit install`.")
	return s.err
}

func (s *story) setUp() error {
	return errors.Join(
		os.MkdirAll(filepath.Join(s.project, ".grit"), 0o700),
		os.Mkdir(filepath.Join(s.base, "home"), 0o700),
		os.Mkdir(filepath.Join(s.base, "outside"), 0o700),
		os.Symlink("../outside", filepath.Join(s.project, "shared")),
		s.write(".grit/policy.toml", policy),
		s.write("draft.md", "Rough notes.\n"),
		s.write("thesis.md", thesis),
	)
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

func (s *story) show(output string) {
	for line := range strings.Lines(output) {
		fmt.Fprintf(s.w, "  %s\n", strings.TrimSuffix(line, "\n"))
	}
}

func (s *story) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, s.self, args...)
	cmd.Dir, cmd.Env = s.project, []string{"HOME=" + filepath.Join(s.base, "home"), "TZ=" + os.Getenv("TZ")}
	return cmd
}

func (s *story) call(session *dial.Session, tool string, arguments fileArguments) {
	fmt.Fprintln(s.w, color.CyanString("agent> %s %s", tool, arguments.Path))
	result, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if s.check(err == nil, fmt.Sprint(err)); err != nil {
		return
	}
	for _, block := range result.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			s.show(text.Text)
		}
	}
}

func (s *story) grit(status int, args ...string) {
	line := "grit " + strings.Join(args, " ")
	fmt.Fprintln(s.w, color.CyanString("$ %s", line))
	var output bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	s.show(output.String())
	s.check(cmd.ProcessState.ExitCode() == status, fmt.Sprintf("%s should exit with status %d: %v", line, status, err))
}

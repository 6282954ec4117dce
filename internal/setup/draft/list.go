package draft

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/proc/child"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/dial"
	"github.com/grit-mcp/grit/policy"
)

const (
	firstStart = 2 * time.Minute // a launcher may have to fetch the package
	nextStart  = 20 * time.Second
)

// List starts a server in the working directory, and returns its tools. One
// that has a section is started by "grit run", so that it gets its secrets and
// its sandbox, with every tool declared that the section does not deny. So is
// a remote one, whose Command is the flags of "grit run" that reach it.
func List(ctx context.Context, p *project.Project, rules *policy.Policy, l policy.Launch) ([]*mcp.Tool, error) {
	if !l.Remote && !slices.Contains(rules.Servers(), l.Name) {
		return list(ctx, l.Command, child.Environ(l.Env, []string{"*"}, nil), firstStart)
	}
	return listGuarded(ctx, p, l, firstStart, func(f *File) error {
		if slices.ContainsFunc(rules.Server(l).Tools, func(t *policy.Tool) bool { return t.Name == "*" }) {
			return nil
		}
		return f.append(fmt.Sprintf("\n[servers.%s.tools.\"*\"]\nmutates = false\n", key(l.Name)))
	})
}

// TrySandbox turns the sandbox on if the server starts in it, and lists the same
// tools there. If not, it says why.
func (s *Section) TrySandbox(ctx context.Context, p *project.Project) error {
	trial := *s
	trial.Sandbox = true
	// A server may describe its tools to this client in other words than to the real one.
	tools, err := listGuarded(ctx, p, s.launch, nextStart, func(f *File) error { return f.append(trial.render("pin = \"off\"\n")) })
	if err != nil {
		return err
	}
	for _, want := range s.listed {
		if !slices.ContainsFunc(tools, func(tool *mcp.Tool) bool { return tool.Name == want.Name }) {
			return fmt.Errorf("the server does not list %s there", want.Name)
		}
	}
	s.Sandbox = true
	return nil
}

func listGuarded(ctx context.Context, p *project.Project, l policy.Launch, patience time.Duration, edit func(*File) error) (tools []*mcp.Tool, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	err = withPolicy(p, edit, func(_ *File, file string) error {
		run := []string{self, "run", "--name", l.Name, "--policy", file}
		if !l.Remote {
			run = append(run, "--")
		}
		tools, err = list(ctx, append(run, l.Command...), l.Env, patience)
		return err
	})
	return tools, err
}

func list(ctx context.Context, command, env []string, patience time.Duration) ([]*mcp.Tool, error) {
	var stderr tail
	server, err := child.Start(child.Command{Argv: command, Env: env, Stderr: &stderr})
	if err != nil {
		return nil, err
	}
	defer server.Stdout.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var tools []*mcp.Tool
	session, err := dial.Survey(ctx, server.Stdout, server.Stdin)
	if err == nil {
		tools, err = dial.Tools(ctx, session)
		_ = session.Close() // the list is in hand, or its error is
	}
	exited := true
	select {
	case <-server.Done():
	case <-time.After(time.Second):
		exited = false
	}
	status := server.Stop(2 * time.Second)
	failure, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		return tools, nil
	case answered && slices.Contains(command, "--url") && strings.HasPrefix(failure.Message, "grit: "): // It has the cause and the fix.
		cause, advice, _ := strings.Cut(strings.TrimPrefix(failure.Message, "grit: "), "\nhint: ")
		return nil, hint.With(errors.New(cause), "%s", advice)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the server did not answer in %v", patience)
	case exited && status != 0:
		err = fmt.Errorf("the server exited with status %d", status)
	default:
		err = fmt.Errorf("the server did not list its tools: %s", text.Clip(err.Error(), 500))
	}
	if last := strings.Join(strings.Fields(string(stderr)), " "); last != "" {
		err = fmt.Errorf("%w; its last words: %s", err, last)
	}
	return nil, hint.With(err, "check that the command speaks MCP on stdio, and export any variable that it needs")
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-600):]
	return len(p), nil
}

package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// Waits end at patience, so that the gate can still record why. The answer is
// given at deadline whatever is stuck. Both are well within timeout.
const (
	patience = timeout * 2 / 3
	deadline = timeout * 3 / 4
)

// A Hook is what the floors above lend this host.
type Hook struct {
	Home          string
	Conversations conversation.Store

	// Open opens the gate on the project at root.
	Open func(root string) (host.HookGate, error)

	// Recover brings back a project that an open call has deleted.
	Recover func(root string) error

	// MainWorktree returns the main worktree of the linked one whose top is dir, or else "".
	MainWorktree func(dir string) string

	// Server looks up an MCP server by a client's key for it. command is what the event says starts it, if anything.
	Server func(client *Client, root, key string, command []string) Server

	// Notice returns what an agent is to be told, once, of the undos since its last prompt.
	Notice func(root, conversation string) (string, error)
}

// Run reads one event of a client from stdin, and writes the answer to stdout.
// What goes wrong on an event that decides nothing is said on stderr.
func (h Hook) Run(client *Client, stdin io.Reader, stdout, stderr io.Writer) {
	projects, projectsErr := h.Conversations.Projects()
	if len(projects) == 0 && projectsErr == nil {
		_, _ = io.Copy(io.Discard, stdin) // so that the client sees no broken pipe
		return
	}
	data, readErr := readInput(stdin)
	e := parseEvent(data)
	if client.isForeign(e) || e.name != "" && client.momentOf(e.name) == ignored || e.name == "" && e.err == nil {
		return
	}
	a, err := answer{}, errors.Join(projectsErr, readErr)
	if err == nil {
		a, err = inTime(func(ctx context.Context) (answer, error) { return h.handle(ctx, client, e, projects, stderr) })
	}
	if err != nil {
		a = client.answerFailure(e, err, stderr)
	}
	_, _ = stdout.Write(a.encode()) // a client that has gone needs no answer
}

// inTime runs work, and turns a panic or a hang into an error.
func inTime(work func(context.Context) (answer, error)) (answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	type outcome struct {
		answer answer
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				done <- outcome{err: hint.With(fmt.Errorf("a fault inside grit: %v", fault), "report it; `grit uninstall` takes the hooks out")}
			}
		}()
		a, err := work(ctx)
		done <- outcome{a, err}
	}()
	select {
	case o := <-done:
		return o.answer, o.err
	case <-time.After(deadline):
		return answer{}, hint.With(fmt.Errorf("no decision could be made in %v", deadline), "look for a suspended grit process, or run `grit doctor`")
	}
}

// answerFailure fails closed: it denies a call that has not run, and withholds output that has not been screened.
func (c *Client) answerFailure(e *event, err error, stderr io.Writer) answer {
	if hint.Of(err) == "" {
		err = hint.With(err, "run `grit doctor`")
	}
	_, refused := errors.AsType[*host.Refusal](err)
	moment := c.momentOf(e.name)
	decides := moment == beforeTool || e.name == ""
	switch {
	case refused && decides:
		return c.deny(hint.Describe(err))
	case refused:
		return c.withhold(e, hint.Describe(err))
	case decides:
		return c.deny(hint.Describe(fmt.Errorf("denied the call: %w", err)))
	case moment == afterTool && c.output(e).Present():
		return c.withhold(e, hint.Describe(fmt.Errorf("the tool ran, but its output is withheld: %w", err)))
	}
	fmt.Fprintln(stderr, hint.Describe(err))
	return answer{}
}

// A session is one process's work in one project.
type session struct {
	Hook
	ctx    context.Context
	root   string
	calls  conversation.Calls
	opened host.HookGate
	report func(error) // for a failure that is no reason to stop a call
}

func (h Hook) newSession(ctx context.Context, root string, report func(error)) *session {
	return &session{Hook: h, ctx: ctx, root: root, calls: h.Conversations.Calls(root), report: func(err error) {
		if err != nil {
			report(err)
		}
	}}
}

// gate opens the gate when it is first needed, which for many events is never.
func (s *session) gate() (host.HookGate, error) {
	if s.opened == nil {
		gate, err := s.Open(s.root)
		if err != nil {
			return nil, err
		}
		s.opened = gate
	}
	return s.opened, nil
}

func (s *session) close(sync bool) {
	if s.opened != nil {
		s.report(s.opened.Close(sync))
	}
}

// A handler is a session with the event that it is for.
type handler struct {
	*session
	client *Client
	event  *event
	talk   conversation.Conversation
}

func (h Hook) handle(ctx context.Context, client *Client, e *event, projects []string, stderr io.Writer) (answer, error) {
	known, err := h.Conversations.Get(client.Name, e.session)
	if err != nil {
		return answer{}, err
	}
	if known.Project == "" {
		known = h.continued(client, e)
	}
	root, main := h.findProject(known, e.cwd, projects)
	if root == "" {
		return answer{}, nil
	}
	if _, err := os.Lstat(root); err != nil {
		if err := h.Recover(root); err != nil {
			return answer{}, err
		}
		// What a person has removed is no longer a project.
		if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
			return answer{}, nil
		}
	}
	x := &handler{session: h.newSession(ctx, root, func(err error) { fmt.Fprintln(stderr, hint.Describe(err)) }), client: client, event: e}
	moment := client.momentOf(e.name)
	resting := moment == promptEnd || moment == sessionEnd
	defer x.close(resting)
	if err := x.join(known, main); err != nil {
		return answer{}, err
	}

	if resting { // there is time now to put all that the prompt did on disk
		_, err := x.gate()
		x.report(err)
	}
	switch moment {
	case beforeTool, ignored: // an event too broken to name may be one before a tool
		return x.before()
	case afterTool, afterFailure:
		return x.after()
	case promptStart:
		return x.startPrompt()
	case subagentStart:
		return answer{}, x.noteSubagent(e.subagent)
	case sessionStart:
		h.Conversations.Sweep()
	case promptEnd:
		x.report(x.endPrompt())
	}
	return answer{}, x.endCallsThatAreOver()
}

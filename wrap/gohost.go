package wrap

import (
	"context"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// A Go program runs its tools itself, and may tell the agent of their errors
// itself. What is here makes up for the gate's seeing neither.

// Mask returns text with its secrets masked. A host passes the text of a
// [Reply.Err] through it before the agent sees that.
func (g *Gate) Mask(text string) string {
	g.learnSecrets()
	return g.project.Mask(text)
}

// checkConfinable refuses a policy that requires a sandbox of a gate that starts no server.
func (g *Gate) checkConfinable(r *rules) error {
	if !g.goHost || r.server.Child.Sandbox != policy.SandboxRequire {
		return nil
	}
	return hint.With(fmt.Errorf("the policy requires a sandbox for %s, and a gate cannot confine tools that its host runs (%s)", g.name, r.server.Rule),
		`start the tools as a server with wrap.Run, or set sandbox to "auto" or "off"`)
}

// errorMayBeShown reports whether the reply is a tool's error, whose text the host may pass to the agent.
func (c *completion) errorMayBeShown() bool {
	return c.gate.goHost && c.err != nil && c.err != context.Canceled && c.err != context.DeadlineExceeded
}

// raiseLabelForError is raiseLabel for an error, which may quote whatever the tool read or was given.
func (c *completion) raiseLabelForError() error {
	return c.gate.project.State.Raise(c.gate.agent, c.errorLabel())
}

func (c *completion) errorLabel() state.Label {
	return c.labelOf(slices.Concat(c.paths, c.aliases)).Join(c.variablesLabel())
}

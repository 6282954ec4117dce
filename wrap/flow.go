package wrap

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/rawjson"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// carried returns the join of the labels of the values that the call refers to.
func (c *Call) carried() (label state.Label) {
	for _, v := range c.variables {
		label = label.Join(v.Label)
	}
	return label
}

// label returns what the call is judged by, and what raised it.
func (c *Call) label() (policy.Label, state.Label, error) {
	causes, err := c.gate.state.Label(c.gate.agent)
	causes = causes.Join(c.carried())
	return policy.Label{Untrusted: causes.Untrusted != "", Secret: causes.Secret != ""}, causes, err
}

func (c *Call) labelAllows() error {
	if response, _ := c.agent.CheckFlow(c.tool.Tool, policy.Label{Untrusted: true, Secret: true}); response == policy.Allow {
		return nil // whatever the label is
	}
	label, causes, err := c.label()
	if err != nil {
		return err
	}
	response, why := c.agent.CheckFlow(c.tool.Tool, label)
	if response == policy.Allow {
		return nil
	}
	d := &denial{Denial: *why}
	d.Reason += "; its label rose at " + strings.Join(slices.Compact(slices.DeleteFunc(
		[]string{causes.Untrusted, causes.Secret}, func(cause string) bool { return cause == "" })), " and ")
	switch response {
	case policy.Warn:
		c.found("flow", "tainted_write")
		c.warn(d.Reason)
	case policy.Approve:
		c.holds = append(c.holds, d)
	default:
		return d
	}
	return nil
}

// raiseLabel joins the result's label into the agent's, or else keeps the
// result from the agent in a variable.
func (c *Call) raiseLabel() error {
	by := c.rules.Raises(c.pathsRead())
	by.Untrusted = by.Untrusted || c.tool.Untrusted
	by.Secret = by.Secret || c.exposed
	var label state.Label
	if by.Untrusted {
		label.Untrusted = c.cause()
	}
	if by.Secret {
		label.Secret = c.cause()
	}
	if c.tool.Variable && !c.interim() && !c.reply.rpcError {
		return c.keepAsVariable(label.Join(c.carried()))
	}
	if len(c.variables) > 0 && (!c.tool.Mutates || c.quotesVariable()) {
		label = label.Join(c.carried())
	}
	return c.gate.state.Raise(c.gate.agent, label)
}

func (c *Call) cause() string { return fmt.Sprintf("call %s, %s", c.ID, c.source()) }

// pathsRead returns the call's paths, less those that it changed: a tool that
// may write may also read, but storing a file is not reading it.
func (c *Call) pathsRead() []string {
	paths := append(slices.Clip(c.paths), c.aliases...)
	if len(c.measured.Changes) == 0 {
		return paths
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		relative, _ := filepath.Rel(c.gate.project.Root, path) // both are absolute
		return slices.ContainsFunc(c.measured.Changes, func(change snap.Change) bool { return change.Path == path || change.Path == relative })
	})
}

// quotesVariable reports whether the result shows a line of a value that was passed by reference.
func (c *Call) quotesVariable() bool {
	const lines, width = 64, 64 // enough to see an echo or a diff, in linear time
	var shown []byte
	for s := range rawjson.Of(c.result).Strings() {
		shown = s.AppendText(shown)
	}
	text, tried := string(shown), 0
	for _, v := range c.variables {
		for line := range strings.Lines(variableText(v)) {
			line = strings.TrimSpace(line)
			if line = cmp.Or(line, "\x00"); strings.Contains(text, line[:min(len(line), width)]) {
				return true
			}
			if tried++; tried == lines {
				return len(text) > width // too much to compare: only a short receipt is taken to be clean
			}
		}
	}
	return false
}

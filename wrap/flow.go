package wrap

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// variablesLabel returns the join of the labels of the values that the call refers to.
func (t *ticket) variablesLabel() (label state.Label) {
	for _, v := range t.variables {
		label = label.Join(v.Label)
	}
	return label
}

func policyLabel(label state.Label) policy.Label {
	return policy.Label{Untrusted: label.Untrusted != "", Secret: label.Secret != ""}
}

func (d *decision) labelAllows() error {
	tool := d.tool.Tool
	check := func(label policy.Label) (policy.Response, *policy.Denial) {
		label.Untrusted = label.Untrusted && !d.onlyReads // that stops only writes, whatever any layer says of the tool
		return d.agent.CheckFlow(tool, label)
	}
	if response, _ := check(policy.Label{Untrusted: true, Secret: true}); response == policy.Allow {
		return nil // whatever the label is
	}
	own, err := d.ownLabel()
	if err != nil {
		return err
	}
	label := own.Join(d.variablesLabel())
	response, why := check(policyLabel(label))
	if response == policy.Allow {
		return nil
	}
	what, cause, key := "untrusted content", label.Untrusted, "tainted_write"
	if bySecret, _ := check(policy.Label{Secret: label.Secret != ""}); bySecret != policy.Allow {
		what, cause, key = "a secret", label.Secret, "the tool's clearance"
	}
	stop := deny(why.Rule, why.Reason+"; that was in "+cause, why.Hint)
	if byOwn, _ := check(policyLabel(own)); byOwn != response { // clearing the label would not help
		stop = deny(why.Rule, fmt.Sprintf("a variable in the arguments holds %s, from %s", what, cause), "leave the variable out, or change "+key)
	}
	switch response {
	case policy.Warn:
		d.addFinding("flow", "tainted_write")
		d.addWarning(stop.Reason)
	case policy.Approve:
		stop.entry = key
		d.holds = append(d.holds, stop)
	default:
		return stop
	}
	return nil
}

// raiseLabel joins the result's label into the agent's, or else keeps the
// result from the agent in a variable.
func (c *completion) raiseLabel() error {
	label, kept := c.resultLabel()
	if kept {
		return c.keepAsVariable(label)
	}
	return c.gate.raise(c.speaker, label)
}

// resultLabel returns the result's label, and whether the result is to be a variable.
func (c *completion) resultLabel() (label state.Label, kept bool) {
	label = c.labelOf(c.pathsRead())
	kept = c.tool.Variable && !c.gate.hooked && !c.asksForInput() && !c.RPCError
	if kept || len(c.variables) > 0 && c.mayShowVariable() {
		label = label.Join(c.variablesLabel())
	}
	return label, kept
}

// labelOf returns the label that the tool gives by reading paths.
func (c *completion) labelOf(paths []string) (label state.Label) {
	by := c.rules.Raises(paths)
	if by.Untrusted || c.tool.Untrusted {
		label.Untrusted = c.cause()
	}
	if by.Secret || c.exposed {
		label.Secret = c.cause()
	}
	return label
}

func (c *completion) cause() string { return fmt.Sprintf("call %s, %s", c.id, c.fullName()) }

// receipt returns the text of a result that seems only to say that a write was
// done: short, and with no line break, as a diff or a file's content would have.
func (c *completion) receipt() (text []byte, ok bool) {
	const most = 1 << 10
	if !c.tool.Mutates || len(c.result) > most {
		return nil, false
	}
	for s := range rawjson.Of(c.result).Strings() {
		text = bytes.TrimSpace(s.AppendText(text))
	}
	return text, !bytes.Contains(text, []byte("\n"))
}

// pathsRead returns the call's paths. A tool that may write may also read, so
// only those are left out that it changed and then gave a receipt for. What it
// may have moved counts too, since its new name may give no label.
func (c *completion) pathsRead() []string {
	paths := slices.Concat(c.paths, c.aliases)
	if len(c.found.Changes) == 0 {
		return paths
	}
	var deleted []string
	changed := map[string]bool{}
	for _, change := range c.found.Changes {
		path := change.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.gate.project.Root, path)
		}
		changed[path] = true
		if change.Kind == snap.Deleted {
			deleted = append(deleted, path)
		}
	}
	if _, ok := c.receipt(); ok {
		paths = slices.DeleteFunc(paths, func(path string) bool { return changed[path] })
	}
	if len(deleted) < len(changed) {
		paths = append(paths, deleted...)
	}
	return paths
}

// mayShowVariable is false only for a receipt that has the start of no line of the call's variables.
func (c *completion) mayShowVariable() bool {
	const width = 32
	receipt, ok := c.receipt()
	if !ok {
		return true
	}
	shown := string(receipt)
	for _, v := range c.variables {
		for line := range strings.Lines(variableText(v)) {
			line = strings.TrimSpace(line)
			if line != "" && strings.Contains(shown, line[:min(len(line), width)]) {
				return true
			}
		}
	}
	return false
}

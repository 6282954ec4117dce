// Package history reads the ledger and the snapshot store as one timeline. It
// lists what happened, shows what calls changed, and takes those changes back.
//
// An undo is a rollback record that names several calls, and a redo is one that
// names an undo. Nothing else is stored: what stands and what is undone follows
// from reading the rollbacks, newest first.
package history

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/ledger"
)

// The names of the rollback records that Undo and Redo write. An exact rollback has none.
const (
	undoName = "undo"
	redoName = "redo"
)

// AndLater is the Detail of an exact rollback that put every path back as it was before its target.
const AndLater = "and later"

// An Entry is a prompt, a call, a rollback or an outside change, with what has become of it.
type Entry struct {
	*ledger.Call
	UndoneBy     ledger.ID // the rollback that took back the last of its changes, or 0
	PartlyUndone bool
}

// Title names an entry in a few words.
func Title(c *ledger.Call) string {
	switch {
	case c.Kind == ledger.KindPrompt:
		return "prompt " + c.ID.String()
	case c.Kind == ledger.KindRollback:
		return cmp.Or(c.Name, "rollback") + " of " + cmp.Or(c.Summary, c.Undoes.String())
	case c.Outcome == ledger.Outside:
		return "between calls"
	}
	return c.Server + "/" + c.Tool
}

// Reason says why a call was stopped, or would have been, or returns "".
func Reason(c *ledger.Call) string {
	why := strings.Trim(c.Step+": "+c.Reason, ": ")
	if c.Decision == ledger.DecisionWouldDeny && c.Outcome != ledger.Refused {
		return "would deny at " + why
	}
	return why
}

// Summary returns a call's command or main argument. For a record that has
// none, it is picked from the arguments.
func Summary(c *ledger.Call) string {
	if c.Kind == ledger.KindRollback {
		return ""
	}
	if c.Summary != "" || c.Arguments.Text == "" {
		return c.Summary
	}
	// The excerpt may be cut anywhere, so it is read only as far as it is whole.
	telling := []string{"command", "cmd", "script", "query", "sql", "url", "uri", "path", "file_path", "source", "pattern", "name"}
	best, summary := len(telling), ""
	d := jsontext.NewDecoder(bytes.NewBufferString(c.Arguments.Text))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return ""
	}
	for d.PeekKind() == '"' {
		name, err := d.ReadToken()
		if err != nil {
			break
		}
		rank := slices.Index(telling, name.String())
		value, err := d.ReadValue()
		if err != nil {
			break
		}
		if rank >= 0 && rank < best && value.Kind() == '"' {
			unquoted, _ := jsontext.AppendUnquote(nil, value) // the decoder has checked it
			best, summary = rank, string(unquoted)
		}
	}
	return summary
}

// Marks returns what a reader must know of a change besides its path, such as "stray", or "".
func Marks(c ledger.Change) string {
	switch {
	case c.Stray && c.Uncertain:
		return "stray, uncertain"
	case c.Stray:
		return "stray"
	case c.Uncertain:
		return "uncertain"
	}
	return ""
}

// Checkout returns the branch or commit that a call checked out, or "" if it did not or that changed no file.
func Checkout(c *ledger.Call) string {
	i := slices.IndexFunc(c.Refs, func(m ledger.RefMove) bool { return m.Ref == "HEAD" })
	if i < 0 || len(c.Changes) == 0 {
		return ""
	}
	// A branch that the call made holds the same files, so the changes are the call's own work.
	target := c.Refs[i].New
	if slices.ContainsFunc(c.Refs, func(m ledger.RefMove) bool { return m.Ref == target && m.Old == "" && m.New == c.GitHead }) {
		return ""
	}
	if branch, named := strings.CutPrefix(target, "refs/heads/"); named {
		return branch
	}
	return target[:min(len(target), 12)]
}

// Outcomes returns every outcome that an entry can have.
func Outcomes() []ledger.Outcome {
	return []ledger.Outcome{
		ledger.OK, ledger.Error, ledger.Denied, ledger.Refused, ledger.Held, ledger.Simulated,
		ledger.Cancelled, ledger.Running, ledger.Interrupted, ledger.Rollback, ledger.Outside,
	}
}

// IsPlainRead reports whether c is a read by a client's own tool of which there is nothing to say.
func IsPlainRead(c *ledger.Call) bool {
	return c.Server == "builtin" && c.Tool == "read" && c.Outcome == ledger.OK && c.Decision == ledger.DecisionAllowed &&
		len(c.Findings) == 0 && len(c.Changes) == 0
}

// named returns the ids that a rollback names: calls, other rollbacks, and the prompt that it took whole.
func named(rollback *ledger.Call) []ledger.ID {
	if len(rollback.UndoesAll) > 0 {
		return rollback.UndoesAll
	}
	return []ledger.ID{rollback.Undoes}
}

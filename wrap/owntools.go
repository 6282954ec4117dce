package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// A client's own tools do a day's ordinary work, so their path rules are gentler
// than a server's: some denials become holds, and some are lifted.

// containOwnPaths is the path step for a client's own read or write.
func (d *decision) containOwnPaths() error {
	access := contain.Read
	if d.name == host.ToolWrite {
		access = contain.Write
	}
	found := pathCheck{rules: d.tool.paths(), asSent: true}
	var reached, aliases []string
	for _, path := range d.hookPaths() {
		one := pathCheck{witness: d.witness, rules: found.rules, asSent: true}
		one.add(argpath.Value{Text: path}, []string{cmp.Or(d.origin.Dir, d.rules.server.Base)}, access)
		if one.denial != nil && one.denial.Kind == contain.Unresolved {
			found.refuse(one.denial)
		}
		reached, aliases = append(reached, one.paths...), append(aliases, one.aliases...)
	}
	for i, path := range slices.Concat(reached, aliases) {
		denial := found.rules.Judge(path, access)
		// This is asked even of a write that passes, so that its record can be judged under narrower roots.
		inWorkplace := (access == contain.Write || denial != nil) && d.witness.is(workplace, path, func() bool { return d.isWorkplace(path) })
		// A name that merely leads to the file need not be inside the roots.
		if denial == nil || denial.Kind == contain.Outside && i >= len(reached) {
			continue
		}
		switch d.ownResponse(path, access, denial.Kind, inWorkplace) {
		case policy.Deny:
			found.refuse(denial)
		case policy.Approve:
			hold := deny(denial.Rule, denial.Reason, denial.Hint)
			if denial.Kind == contain.Outside {
				hold.entry = "writing outside the allowed roots"
			}
			d.holds = append(d.holds, hold)
		}
	}
	if !d.rules.alone {
		d.paths, d.aliases = reached, aliases
		if access == contain.Write {
			d.named = reached
		}
	}
	return found.err()
}

// hookPaths returns the paths that the host has found. An explanation has no host, and finds them by their names.
func (d *decision) hookPaths() (paths []string) {
	if d.origin.Hook != nil {
		return d.origin.Hook.Paths
	}
	if d.name != host.ToolRead && d.name != host.ToolWrite {
		return nil
	}
	values, _ := argpath.Infer(rawjson.Of(d.arguments))
	for _, v := range values {
		paths = append(paths, v.Text)
	}
	return paths
}

// ownResponse is the table of what each kind of denial means for a client's own read or write.
func (d *decision) ownResponse(path string, access contain.Access, kind contain.Kind, inWorkplace bool) policy.Response {
	if kind <= contain.Git {
		return policy.Deny
	}
	outside := !slices.ContainsFunc(d.tool.Roots, func(root string) bool { return pathglob.Under(path, pathglob.Real(root)) })
	scratch := shell.NewFolders(d.place(d.origin.Dir)).IsScratch(path)
	switch {
	case outside && d.tool.SetBy("allow") != "": // a person has said where this tool may go
		return policy.Deny
	case scratch:
		return policy.Allow
	case kind == contain.Secret && !d.isCommitted(path):
		if access == contain.Read {
			return policy.Deny
		}
		return policy.Approve
	case kind == contain.Protected, outside && !inWorkplace:
		return policy.Approve
	}
	return policy.Allow
}

func (d *decision) isCommitted(path string) bool {
	return d.witness.is(committed, path, func() bool { return shell.Committed(path) })
}

// isWorkplace reports whether a path outside the roots is in another worktree of the repository, or among the client's own notes.
func (d *decision) isWorkplace(path string) bool {
	p := d.gate.project
	main := cmp.Or(p.MainWorktree(), p.Root)
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if dir != p.Root && (dir == main || project.MainWorktreeOf(dir) == main) {
			return true
		}
		if dir == p.Root { // allow leaves this part of the project out
			return false
		}
	}
	return d.origin.Hook != nil && slices.ContainsFunc(d.origin.Hook.Notes, func(notes string) bool {
		return pathglob.Compile(notes, p.Root, p.Home).Covers(path)
	})
}

// reading returns the rules of a tool for a call of it that is known to write nothing.
func (t *toolRules) reading() *toolRules {
	entry, rules := *t.Tool, *t
	entry.Mutates, entry.Snapshot = false, policy.CoverNone
	rules.Tool = &entry
	return &rules
}

// mayStartPrograms reports whether the call is one in which an agent could run grit.
func (r *review) mayStartPrograms() bool { return len(r.tool.CommandArguments) > 0 && r.mutates() }

// levels returns what is done about findings. In the output of a client's own
// tools, which is mostly code, what only looks like a secret is just recorded.
func (g *Gate) levels(s policy.Scan) scan.Levels {
	l := levels(s)
	l.RecordGeneric = g.builtin
	return l
}

// maxResult has no default for a client's own tool: the client cuts long output short by itself.
func (c *completion) maxResult() int64 {
	if c.gate.builtin && c.tool.SetBy("max_result") == "" {
		return math.MaxInt64
	}
	return c.tool.MaxResult
}

// beginDetached opens a window that another process will end.
func (d *decision) beginDetached(scope snap.Scope) (err error) {
	d.window, err = d.gate.project.Store().BeginDetached(d.ctx, scope)
	if err != nil {
		return err
	}
	if omitted := d.window.Omitted(); len(omitted) > 0 {
		d.addWarning(fmt.Sprintf("snapshots leave out %s, which git ignores and which is too large for them; changes there cannot be undone",
			d.gate.project.Mask(text.Clip(strings.Join(omitted, ", "), 500))))
	}
	return nil
}

// recordClientsYes records the approval of a call that its client was asked
// about, since the client has now run it.
func (c *completion) recordClientsYes() error {
	if c.heldFor == "" || c.Unsent || errors.Is(c.err, host.ErrNoEnd) {
		return nil
	}
	p := c.gate.project
	held, err := p.State.Find(c.id.String())
	if err != nil { // it was answered in a terminal meanwhile, but has run all the same
		held = state.Held{Call: state.Call{Agent: c.gate.agent, Server: c.gate.name, Tool: c.name}}
	}
	held.IDs = []string{c.id.String()}
	held, err = p.Approve(held, 0, project.InClient)
	c.approval = held.Approval
	if err == nil {
		_, err = p.State.Redeem(held.Call)
	}
	if errors.Is(err, state.ErrNotHeld) {
		return nil
	}
	return err
}

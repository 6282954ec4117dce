package wrap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

// A storedCall is a ticket on its way from one process to another. It leaves
// out the arguments, which may be large or secret, and which the client sends again.
type storedCall struct {
	Server  string   `json:"server,omitzero"` // empty for a client's own tools
	Command []string `json:"command,omitzero"`

	ID       ledger.ID        `json:"id"`
	Tool     string           `json:"tool"`
	Reads    bool             `json:"reads,omitzero"` // its tool may write, but this call does not
	Began    time.Time        `json:"began"`
	Speaker  host.Speaker     `json:"speaker"`
	Summary  string           `json:"summary"`
	Paths    []string         `json:"paths,omitzero"`
	Aliases  []string         `json:"aliases,omitzero"`
	Approval state.Approval   `json:"approval,omitzero"`
	HeldFor  string           `json:"held_for,omitzero"`
	Git      gitrefs.State    `json:"git,omitzero"`
	Waived   *storedWaiver    `json:"waived,omitzero"`
	Warnings []string         `json:"warnings,omitzero"`
	Findings []ledger.Finding `json:"findings,omitzero"`

	Window string          `json:"window,omitzero"`
	Client lineage.Process `json:"client"`
	Marked bool            `json:"marked,omitzero"` // a person's commands are refused below Client
}

type storedWaiver struct {
	Step   string `json:"step"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// suspend returns the call as another process will resume it.
func (call *Call) suspend(hook *host.HookCall) ([]byte, error) {
	r := call.review
	stored := storedCall{
		ID: r.id, Tool: r.name, Reads: r.onlyReads, Began: r.began, Speaker: r.speaker, Summary: r.summary, Paths: r.paths, Aliases: r.aliases,
		Approval: r.approval, HeldFor: r.heldFor, Git: r.git, Warnings: r.warnings, Findings: r.findings,
		Client: hook.Client, Marked: r.mayStartPrograms(),
	}
	if w := r.waived; w != nil {
		stored.Waived = &storedWaiver{w.step, w.rule, w.reason}
	}
	if g := r.gate; !g.builtin {
		stored.Server, stored.Command = g.name, g.config.Command
	}
	if window := call.measurement.window; window != nil {
		stored.Window = window.ID()
	}
	return json.Marshal(stored, jsontext.AllowInvalidUTF8(true))
}

func (h *hookGate) read(ticket []byte) (stored storedCall, g *Gate, err error) {
	if err := json.Unmarshal(ticket, &stored, jsontext.AllowInvalidUTF8(true)); err != nil {
		return stored, nil, fmt.Errorf("the note of an open call is damaged: %w", err)
	}
	g, err = h.gate(stored.Server, stored.Command)
	return stored, g, err
}

// Unended makes tickets from the ledger, which has enough to measure a call and to screen its output.
func (h *hookGate) Unended(conversation string, since time.Time) (passes []host.Pass, err error) {
	for call, err := range h.own.project.Chain().Newest() {
		if err != nil {
			return nil, err
		}
		if call.Time.Before(since.Truncate(time.Second)) {
			break
		}
		if call.Conversation != conversation || call.Outcome != ledger.Running || call.Server != builtinServer {
			continue
		}
		ticket, err := json.Marshal(storedCall{
			ID: call.ID, Tool: call.Tool, Reads: !call.Mutates, Began: call.Time, Summary: call.Summary, Window: call.Window,
			Speaker: host.Speaker{Client: call.Client, Conversation: conversation, Prompt: uint64(call.Prompt)},
		})
		if err != nil {
			return nil, err
		}
		passes = slices.Insert(passes, 0, host.Pass{Record: uint64(call.ID), Ticket: ticket})
	}
	return passes, nil
}

// resume returns the call that suspend stored, under the policy as it is now.
func (g *Gate) resume(ctx context.Context, stored storedCall, end host.End) *Call {
	rules := g.rules.Load()
	r := &review{gate: g, rules: rules, tool: rules.tool(stored.Tool), ticket: ticket{
		id: stored.ID, name: stored.Tool, began: stored.Began, speaker: stored.Speaker, summary: stored.Summary, arguments: end.Arguments,
		paths: stored.Paths, aliases: stored.Aliases, approval: stored.Approval, heldFor: stored.HeldFor, git: stored.Git, onlyReads: stored.Reads,
		warnings: stored.Warnings, findings: stored.Findings,
	}}
	if stored.Reads {
		r.tool = r.tool.reading()
	}
	if w := stored.Waived; w != nil {
		r.waived = &waiver{step: w.Step, rule: w.Rule, reason: w.Reason}
	}
	call := &Call{ID: stored.ID.String(), review: r}
	call.measurement.doubtful = end.Doubtful
	if ran := g.forLedger(end.Summary, r.tool.Scan); ran != "" && ran != stored.Summary {
		call.measurement.ran = ran
	}
	if stored.Window != "" {
		call.measurement.window, call.measurement.windowErr = g.project.Store().Resume(ctx, stored.Window)
	}
	return call
}

// amend measures the files that a completed call named, again.
func (g *Gate) amend(ctx context.Context, stored storedCall) error {
	window, err := g.project.Store().Resume(ctx, stored.Window)
	if err != nil {
		return err
	}
	defer window.Close()
	found, err := window.EndNamed()
	if err == nil && len(found.Changes) > 0 {
		_, err = g.ledger.Append(&ledger.Record{Kind: ledger.KindChanges, Ref: stored.ID, Changes: project.Changes(g.project.HideInPaths(found.Changes))})
	}
	return err
}

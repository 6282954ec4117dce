package wrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// builtinServer is the name under which a client's own tools are declared and recorded.
const builtinServer = "builtin"

// OpenForHooks opens the gate that `grit hook` drives, on the project at
// config.Dir. It is exported for grit's own command line: its result is of an
// internal type, which may change in any release. Other programs use [Open].
func OpenForHooks(config Config) (host.HookGate, error) {
	h := &hookGate{config: config, gates: map[string]*Gate{}}
	g, err := h.gate("", nil)
	if err != nil {
		return nil, err
	}
	h.own = g
	return h, nil
}

// A hookGate gives each call to the Gate of its server. It converts between a
// client's events and that Gate's calls, and decides nothing.
type hookGate struct {
	config Config
	own    *Gate            // for the client's own tools
	gates  map[string]*Gate // by server; "" is own
}

func (h *hookGate) gate(server string, command []string) (*Gate, error) {
	if g := h.gates[server]; g != nil {
		return g, nil
	}
	config := h.config
	config.Server, config.Command = cmp.Or(server, builtinServer), command
	g, err := gateWithoutRules(config, nil)
	if err == nil {
		err = g.project.Prepare()
	}
	if err != nil {
		return nil, err
	}
	g.hooked, g.builtin = true, server == ""
	// Each of these takes a millisecond or two, in a process that lives for about ten.
	var opening errgroup.Group
	opening.Go(g.openLedger)
	go scan.Warm()
	err = g.readRulesOrDefaults()
	if err == nil {
		g.learnSecrets()
	}
	if err := cmp.Or(opening.Wait(), err); err != nil {
		return nil, err
	}
	h.gates[server] = g
	return g, nil
}

// readRulesOrDefaults does for a hook what the last good policy does for a
// wrapper: with a broken one, calls are still refused on record, and measured.
func (g *Gate) readRulesOrDefaults() error {
	g.unloaded = g.readRules()
	if g.unloaded == nil {
		return nil
	}
	// A folder with no .grit/ in it has no policy file.
	defaults, err := policy.Load(policy.Options{Root: g.project.Path(), Home: g.project.Home})
	if err == nil {
		g.rules.Store(g.rulesOf(defaults))
	}
	return err
}

func (h *hookGate) Close(sync bool) (err error) {
	for _, g := range h.gates {
		if !sync {
			g.endLingeringWatches()
			err = errors.Join(err, g.project.CloseQuickly())
			continue
		}
		err = errors.Join(err, g.Close())
	}
	return err
}

func (h *hookGate) Authorise(ctx context.Context, req host.Request) (host.Pass, error) {
	g, err := h.gate(req.Hook.Server, req.Hook.Command)
	if err != nil {
		return host.Pass{}, err
	}
	req.Hook.Tool = req.Tool
	if g.leavesToOther() {
		g, req.Tool = h.own, host.ToolOther
	}
	g.watch.owner = req.Hook.Client
	call, err := g.Authorise(ctx, Request{Tool: req.Tool, Arguments: req.Arguments, origin: req.Origin})
	if err != nil {
		return host.Pass{}, hostedError(err)
	}
	r := call.review
	pass := host.Pass{Record: uint64(r.id), HasSnapshot: call.measurement.window != nil, Named: call.named}
	if q := r.question; q != nil {
		pass.Ask = fmt.Sprintf("%s\nhint: where nobody can be asked, %s", q.question, text.Escape(q.advice))
	}
	pass.Ticket, err = call.suspend(req.Hook)
	if err == nil && r.mayStartPrograms() {
		err = g.project.MarkGuarded(req.Hook.Client, call.ID, "a shell call of "+req.Speaker.Client)
	}
	if err != nil {
		_, _ = g.Complete(ctx, call, Reply{Err: err, delivery: host.Delivery{Unsent: true}}) // the call is denied either way
	} else if pass.HasSnapshot {
		call.measurement.window.Close() // a detached window stays open for the process that resumes it
	}
	return pass, err
}

// leavesToOther reports whether g is for a server that only a client's hooks see,
// and of which the policy says nothing. Its calls are those of builtin/other.
func (g *Gate) leavesToOther() bool {
	return g.hooked && !g.builtin && g.rules.Load().server.Rule == ""
}

func (h *hookGate) Complete(ctx context.Context, ticket []byte, end host.End) (host.Screened, error) {
	stored, g, err := h.read(ticket)
	if err != nil {
		return host.Screened{}, err
	}
	call := g.resume(ctx, stored, end)
	if stored.Marked {
		defer func() { _ = g.project.UnmarkGuarded(stored.Client, call.ID) }() // a mark that is left ends with its client
	}
	// With no policy to screen it by, the output is withheld, but the call is still measured.
	if g.unloaded != nil {
		end.Output = nil
	}
	result := asResult(end.Output, end.Failed)
	reply := Reply{Result: result, Err: end.Err, delivery: host.Delivery{Parsed: true, Unsent: end.Unsent, Fixed: end.Fixed}}
	if end.Unreadable != nil {
		reply.Result, reply.Err = nil, end.Unreadable
	}
	screened, err := g.Complete(ctx, call, reply)
	if err != nil {
		return host.Screened{}, hostedError(err)
	}
	return asScreened(result, screened, call.review.warnings), cmp.Or(end.Unreadable, g.unloaded)
}

// asResult puts a client's output where the gate screens every string.
func asResult(output []byte, failed bool) []byte {
	if len(output) == 0 {
		output = []byte("null")
	}
	return fmt.Appendf(nil, `{"content":[],"isError":%t,"structuredContent":%s}`, failed, output)
}

func asScreened(before, after []byte, warnings []string) (s host.Screened) {
	if after != nil && !bytes.Equal(before, after) {
		s.Output = rawjson.Of(after).Get("structuredContent").Bytes()
	}
	for _, warning := range warnings {
		s.Warnings = append(s.Warnings, warningText(warning))
	}
	return s
}

func (h *hookGate) Amend(ctx context.Context, ticket []byte) error {
	stored, g, err := h.read(ticket)
	if err != nil || stored.Window == "" {
		return err
	}
	return g.amend(ctx, stored)
}

func (h *hookGate) Screen(speaker host.Speaker, tool string, output []byte) (host.Screened, error) {
	g := h.own
	if len(output) == 0 || g.unloaded != nil {
		return host.Screened{}, g.unloaded
	}
	result := asResult(output, false)
	screened, err := g.screenFor(speaker, "the late output of "+tool, result)
	return asScreened(result, screened, nil), err
}

func (h *hookGate) RecordPrompt(speaker host.Speaker, prompt string) (uint64, error) {
	return h.own.recordPrompt(speaker, prompt)
}

func (h *hookGate) Agent() string { return h.own.agent }

func (h *hookGate) StartingLabel(fresh bool) (state.Label, bool, error) {
	return h.own.startingLabel(fresh)
}

// recordPrompt puts the start of a prompt in the ledger, unless the policy leaves that out, or cannot say.
func (g *Gate) recordPrompt(speaker host.Speaker, prompt string) (uint64, error) {
	const most = 200 // characters
	record := ledger.Record{Kind: ledger.KindPrompt, Agent: g.agent, Client: speaker.Client, Conversation: speaker.Conversation}
	if r := g.rules.Load(); !r.OmitPrompts && g.unloaded == nil {
		record.Summary = fmt.Sprintf("%.*s", most, g.forLedger(prompt, r.Scan))
	}
	id, err := g.ledger.Append(&record)
	return uint64(id), err
}

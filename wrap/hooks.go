package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/policy"
)

func (d *decision) runBeforeHooks() error {
	d.facts.Hooks = d.hookNames()
	// An after-hook that could not run would withhold the result of a call that has had its effect.
	for _, h := range slices.Concat(d.tool.before, d.tool.after) {
		if err := d.rules.hooks.Check(h); err != nil {
			return hookError(h, err)
		}
	}
	if d.gate.explaining() {
		return nil
	}
	for _, h := range d.tool.before {
		out, err := d.runHook(d.ctx, h, nil)
		if err != nil {
			return err
		}
		if out.Arguments != nil {
			d.arguments, d.facts.Rewritten = out.Arguments, true
			if err := d.unambiguous(); err != nil {
				return err
			}
			d.judgeArguments()
			if d.refusal != nil {
				return nil
			}
		}
		switch out.Action {
		case hook.Hold:
			d.holds = append(d.holds, hookSays(h, out, "a hook asks for a person's approval"))
			d.facts.HeldByHook = true
		case hook.Simulate:
			return d.simulate(h, out)
		}
	}
	return nil
}

func (d *decision) hookNames() (names []string) {
	for _, h := range slices.Concat(d.tool.before, d.tool.after) {
		names = append(names, h.When+" "+d.gate.project.Mask(h.String()))
	}
	return names
}

// simulate ends the call with a hook's answer, which may show the variables that the hook was given.
func (d *decision) simulate(h hook.Hook, out hook.Output) error {
	answer := hookSays(h, out, "a hook answered in the tool's place").evenIfMonitoring()
	if out.Result == nil {
		out.Result = protocol.TextResult("grit: simulated: "+answer.Reason, "")
	}
	shown := d.gate.project.Scanner.Message(out.Result, levels(d.tool.Scan))
	answer.simulated = withResultType(shown.Forward)
	label := d.variablesLabel()
	if shown.Exposed {
		label.Secret = "a simulated call, " + d.fullName()
	}
	return cmp.Or(d.gate.raise(d.speaker, label), error(answer))
}

func (c *completion) runAfterHooks() error {
	if c.asksForInput() {
		return nil
	}
	for _, h := range c.tool.after {
		shown := c.gate.project.HideInJSON(c.result)
		if c.RPCError {
			shown = protocol.TextResult(rawjson.Of(shown).Get("message").Text(), `,"isError":true`)
		}
		out, err := c.runHook(c.ctx, h, shown)
		switch {
		case err != nil:
			return err
		case out.Result == nil:
		case c.RPCError:
			failure := rawjson.Of(c.result).Without("data").With
			c.result = rawjson.With(failure, "message", firstText(out.Result))
		default:
			c.result = withResultType(out.Result)
			c.fields, err = protocol.ReadResult(rawjson.Of(c.result))
			if err != nil {
				return hint.With(fmt.Errorf("hook %s gave a bad result: %w", h, err), "mend the hook")
			}
		}
	}
	return nil
}

func (r *review) runHook(ctx context.Context, h hook.Hook, result []byte) (hook.Output, error) {
	out, err := r.rules.hooks.Run(ctx, h, hook.Input{Agent: r.gate.agent, Server: r.gate.name, Tool: r.name, Arguments: r.arguments, Result: result})
	if err == nil && out.Action == hook.Block {
		return out, hookSays(h, out, "a hook blocked the call")
	}
	if err == nil && r.gate.hooked && (out.Arguments != nil || out.Result != nil || out.Action == hook.Simulate) {
		return out, deny(h.Rule, fmt.Sprintf("hook %s tried to rewrite or simulate a call that the client makes itself", h),
			"have the hook only pass, hold or block these calls, or leave them out of its tools")
	}
	return out, hookError(h, err)
}

// hookError tells a hook that waits for trust, which is a denial, from one that failed.
func hookError(h hook.Hook, err error) error {
	if errors.Is(err, hook.ErrUntrusted) {
		return deny(h.Rule, err.Error(), hint.Of(err))
	}
	return err
}

func hookSays(h hook.Hook, out hook.Output, otherwise string) *denial {
	d := deny("hook "+h.String(), cmp.Or(out.Reason, otherwise), "change the call, or the hook in the policy's [[hooks]]")
	d.fromHook = true
	if h.Upper || policy.FromOld(h.Rule) {
		d.Rule = setAt(d.Rule, h.Rule)
	}
	return d
}

// withResultType gives a hook's result the type that modern clients need.
func withResultType(result []byte) []byte {
	return rawjson.With(result, "resultType", []byte(`"complete"`))
}

func firstText(result []byte) []byte {
	for block := range rawjson.Of(result).Get("content").Elements() {
		return rawjson.Quote(block.Get("text").Text())
	}
	return rawjson.Quote("")
}

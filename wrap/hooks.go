package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/hook"
)

func (c *Call) runBeforeHooks() error {
	// An after-hook that could not run would withhold the result of a call that has had its effect.
	for _, h := range slices.Concat(c.tool.before, c.tool.after) {
		if err := c.gate.hooks.Check(h); err != nil {
			return hookError(h, err)
		}
	}
	if c.gate.explaining != nil {
		return nil
	}
	for _, h := range c.tool.before {
		out, err := c.runHook(h, nil)
		if err != nil {
			return err
		}
		if out.Arguments != nil {
			c.judged = out.Arguments
			if err := c.unambiguous(); err != nil {
				return err
			}
			if c.judgeArguments(); c.refusal != nil {
				return nil
			}
		}
		switch out.Action {
		case hook.Hold:
			c.holds = append(c.holds, hookSays(h, out, "a hook asks for a person's approval"))
		case hook.Simulate:
			return c.simulate(h, out)
		}
	}
	return nil
}

// simulate ends the call with a hook's answer, which may show the variables that the hook was given.
func (c *Call) simulate(h hook.Hook, out hook.Output) error {
	d := hookSays(h, out, "a hook answered in the tool's place").firmly()
	if out.Result == nil {
		out.Result = textResult("grit: simulated: "+d.Reason, "")
	}
	shown := c.gate.scanner.Message(out.Result, levels(c.tool.Scan))
	d.simulated = complete(shown.Forward)
	label := c.carried()
	if shown.Exposed {
		label.Secret = "a simulated call, " + c.source()
	}
	return cmp.Or(c.gate.state.Raise(c.gate.agent, label), error(d))
}

func (c *Call) runAfterHooks() error {
	if c.interim() {
		return nil
	}
	for _, h := range c.tool.after {
		shown := c.gate.hideSecrets(c.result)
		if c.reply.rpcError {
			shown = textResult(rawjson.Of(shown).Get("message").Text(), `,"isError":true`)
		}
		out, err := c.runHook(h, shown)
		switch {
		case err != nil:
			return err
		case out.Result == nil:
		case c.reply.rpcError:
			failure := rawjson.Of(c.result).Without("data").With
			c.result = rawjson.Splice(failure, []rawjson.Edit{rawjson.Of(failure).Set("message", firstText(out.Result))})
		default:
			c.result = complete(out.Result)
			if c.fields, err = readResult(rawjson.Of(c.result)); err != nil {
				return hint.With(fmt.Errorf("hook %s gave a bad result: %w", h, err), "mend the hook")
			}
		}
	}
	return nil
}

func (c *Call) runHook(h hook.Hook, result []byte) (hook.Output, error) {
	out, err := c.gate.hooks.Run(c.ctx, h, hook.Input{Agent: c.gate.agent, Server: c.gate.name, Tool: c.request.Tool, Arguments: c.judged, Result: result})
	if err == nil && out.Action == hook.Block {
		return out, hookSays(h, out, "a hook blocked the call")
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
	return d
}

// complete gives a hook's result the type that modern clients need.
func complete(result []byte) []byte {
	return rawjson.Splice(result, []rawjson.Edit{rawjson.Of(result).Set("resultType", []byte(`"complete"`))})
}

func firstText(result []byte) []byte {
	for block := range rawjson.Of(result).Get("content").Elements() {
		return rawjson.Quote(block.Get("text").Text())
	}
	return rawjson.Quote("")
}

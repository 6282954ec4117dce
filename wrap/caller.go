package wrap

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// The steps here ask who is calling which tool, and not with what.

func (c *Call) unambiguous() error {
	err := c.request.malformed
	if err == nil && !c.request.parsed && len(c.judged) > 0 {
		_, err = rawjson.Parse(c.judged)
	}
	if err != nil {
		c.judged = nil // the ledger's scanner needs valid JSON
		return hint.With(err, "send one well-formed JSON-RPC message a line, with each key once and a new id")
	}
	switch arguments := rawjson.Of(c.judged); {
	case !present(arguments):
		c.judged = []byte("{}")
	case arguments.Kind() != rawjson.Object:
		err = errors.New("the arguments are not an object")
	case !utf8.Valid(c.judged):
		err = errors.New("the arguments are not valid UTF-8")
	}
	if c.request.Tool == "" {
		err = errors.New("the call names no tool")
	}
	return hint.With(err, "send the tool's name, and its arguments as a JSON object in UTF-8")
}

func (c *Call) readPolicy() error { return c.request.broken }

func (c *Call) identify() (err error) {
	c.agent, err = c.gate.identify(c.rules)
	return err
}

func (g *Gate) identify(r *rules) (*policy.Agent, error) {
	const issue = "run `grit token issue --agent NAME --tools GLOB --ttl 8h`, and put the token in the server's GRIT_TOKEN"
	switch {
	case g.badToken != nil:
		return nil, g.badToken
	case g.grant == nil && r.RequireToken:
		return nil, deny("require_token", "the policy requires a token, and there is none", issue).firmly()
	case g.grant == nil:
	case g.grant.Agent != g.agent:
		return nil, deny("token "+g.grant.ID, fmt.Sprintf("the token is for the agent %q, not %q", g.grant.Agent, g.agent), "drop --agent, or "+issue).firmly()
	default:
		if err := g.tokens.Check(*g.grant); err != nil {
			return nil, err
		}
	}
	agent, d := r.Agent(g.agent)
	if d != nil {
		return nil, &denial{Denial: *d, firm: true}
	}
	return agent, nil
}

func (c *Call) notPaused() error {
	paused, err := c.gate.state.Paused()
	if paused && err == nil {
		return deny("grit pause", "the project is paused", "a person can run `grit resume`").firmly()
	}
	return err
}

func (c *Call) takeRate() error {
	if c.request.answer != unasked { // it paid when it was held
		return nil
	}
	agent, tool := c.agent.Rate, c.tool.Rate
	if agent.Calls == 0 && tool.Calls == 0 {
		return nil
	}
	agentBucket := state.Rate{Key: "agent " + c.gate.agent, Count: agent.Calls, Period: agent.Per}
	short, err := c.gate.state.Take(agentBucket, state.Rate{Key: "tool " + c.source(), Count: tool.Calls, Period: tool.Per})
	if short == nil {
		return err
	}
	rule := tool.Rule
	if short.Rate == agentBucket {
		rule = agent.Rule
	}
	return deny(rule, fmt.Sprintf("the %s is over its rate, %d/%s", short.Rate.Key, short.Rate.Count, spell(short.Rate.Period)),
		fmt.Sprintf("try again in %s, or raise rate", spell((short.Retry+time.Second-1).Truncate(time.Second))))
}

// spell writes a duration as a policy would: 1h, not 1h0m0s.
func spell(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// source names the call's tool among those of all servers.
func (c *Call) source() string { return c.gate.name + "/" + c.request.Tool }

func (c *Call) toolAllowed() error { return c.gate.checkTool(c.agent, c.request.Tool, c.tool) }

// checkTool also decides which tools are listed.
func (g *Gate) checkTool(agent *policy.Agent, name string, tool *toolRules) error {
	if tool.denial != nil {
		return denied(tool.denial)
	}
	if g.grant != nil && !policy.MatchTool(g.grant.Tools, g.name, name) {
		return deny("token "+g.grant.ID, fmt.Sprintf("the token covers only %q", g.grant.Tools), "issue one that covers this tool with `grit token issue`")
	}
	return denied(agent.CheckTool(g.name, name))
}

func (c *Call) pinned() error {
	mode := c.rules.server.Pin
	if mode == policy.Off || c.tool.denial != nil {
		return nil
	}
	accepted, err := c.gate.pins.Accepted(c.gate.name, c.request.Tool)
	switch {
	case err != nil || accepted:
		return err
	case mode == policy.Warn:
		c.found("pin", "changed")
		return nil
	}
	return deny(".grit/pins.json", "the tool's definition has changed since it was accepted", "run `grit trust` to see the change, and accept it")
}

func (c *Call) operationFits() error { return denied(c.agent.CheckOperation(c.tool.Tool)) }

func (c *Call) classFits() error { return denied(c.agent.CheckClass(c.tool.Tool)) }

// checkMethod applies deny_methods to a message from either side.
func (g *Gate) checkMethod(r *rules, method string) error {
	d := r.server.CheckMethod(method)
	if d == nil {
		return nil
	}
	err := hint.With(fmt.Errorf("denied %s: %s (%s)", method, d.Reason, d.Rule), "%s", d.Hint)
	if g.config.Monitor {
		g.event("would_deny", err.Error())
		return nil
	}
	g.event("denied", err.Error())
	return err
}

package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// The steps here ask who is calling which tool, and not with what.

func (d *decision) unambiguous() error {
	err := d.origin.Malformed
	if err == nil && !d.origin.Parsed && len(d.arguments) > 0 {
		_, err = rawjson.Parse(d.arguments)
	}
	if err != nil {
		d.arguments = nil // the ledger's scanner needs valid JSON
		return hint.With(err, "%s", cmp.Or(hint.Of(err), "send one well-formed JSON-RPC message a line, with each key once and a new id"))
	}
	switch arguments := rawjson.Of(d.arguments); {
	case !arguments.Present():
		d.arguments = []byte("{}")
	case arguments.Kind() != rawjson.Object:
		err = errors.New("the arguments are not an object")
	case !utf8.Valid(d.arguments):
		err = errors.New("the arguments are not valid UTF-8")
	}
	if d.name == "" {
		err = errors.New("the call names no tool")
	}
	return hint.With(err, "send the tool's name, and its arguments as a JSON object in UTF-8")
}

func (d *decision) readPolicy() error { return cmp.Or(d.policyErr, d.gate.checkConfinable(d.rules)) }

func (d *decision) identify() (err error) {
	d.agent, err = d.gate.identify(d.rules)
	return err
}

func (g *Gate) identify(r *rules) (*policy.Agent, error) {
	const issue = "run `grit token issue --agent NAME --tools GLOB --ttl 8h`, and put the token in the server's GRIT_TOKEN"
	switch {
	case g.badToken != nil:
		return nil, g.badToken
	case g.grant == nil && r.RequireToken:
		return nil, deny(cmp.Or(r.SetBy("require_token"), "require_token"), "the policy requires a token, and there is none", issue).evenIfMonitoring()
	case g.grant == nil:
	case g.grant.Agent != g.agent:
		return nil, deny("token "+g.grant.ID, fmt.Sprintf("the token is for the agent %q, not %q", g.grant.Agent, g.agent), "drop --agent, or "+issue).evenIfMonitoring()
	case g.rechecking: // the token was live, or the call would not be judged again
	default:
		if err := g.project.Tokens.Check(*g.grant); err != nil {
			return nil, err
		}
	}
	agent, d := r.Agent(g.agent)
	if d != nil {
		return nil, &denial{Denial: *d, unwaivable: true}
	}
	return agent, nil
}

func (d *decision) notPaused() error {
	paused, err := d.gate.project.State.Paused()
	if err != nil {
		return err
	}
	if paused {
		return deny("grit pause", "the project is paused", "a person can run `grit resume`").evenIfMonitoring()
	}
	main, err := d.gate.project.PausedMain()
	if main != "" {
		return deny("grit pause", "the project's main worktree is paused", "a person can run `grit resume` in "+main).evenIfMonitoring()
	}
	return err
}

func (d *decision) takeRate() error {
	if d.origin.Answer != host.Unasked || d.earlier != nil { // an earlier pass has paid
		d.facts.Again = true
		return nil
	}
	var buckets []state.Rate
	var rules []string
	add := func(key string, rates []policy.Rate) {
		for _, rate := range rates {
			buckets, rules = append(buckets, state.Rate{Key: key, Count: rate.Calls, Period: rate.Per}), append(rules, rate.Rule)
		}
	}
	add("agent "+d.gate.agent, d.agent.Rates())
	add("tool "+d.fullName(), d.tool.Rates())
	if buckets == nil {
		return nil
	}
	short, err := d.witness.take(buckets)
	if short == nil {
		return err
	}
	rule := rules[slices.Index(buckets, short.Rate)]
	return deny(rule, fmt.Sprintf("the %s is over its rate, %d/%s", short.Rate.Key, short.Rate.Count, formatDuration(short.Rate.Period)),
		fmt.Sprintf("try again in %s, or raise rate", formatDuration((short.Retry+time.Second-1).Truncate(time.Second))))
}

// formatDuration writes a duration as a policy would: 1h, not 1h0m0s.
func formatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func (d *decision) toolAllowed() error { return d.gate.checkTool(d.rules, d.agent, d.name, d.tool) }

// checkTool also decides which tools are listed.
func (g *Gate) checkTool(r *rules, agent *policy.Agent, name string, tool *toolRules) error {
	if tool.denial != nil {
		return denied(tool.denial)
	}
	if g.grant != nil && !r.alone && !policy.MatchTool(g.grant.Tools, g.name, name) {
		return deny("token "+g.grant.ID, fmt.Sprintf("the token covers only %q", g.grant.Tools), "issue one that covers this tool with `grit token issue`")
	}
	return denied(agent.CheckTool(g.name, name))
}

func (d *decision) pinned() error {
	mode := d.rules.server.Pin
	if mode == policy.Off || d.tool.denial != nil {
		return nil
	}
	accepted, err := d.witness.pinAccepted()
	switch {
	case err != nil || accepted:
		return err
	case mode == policy.Warn:
		d.addFinding("pin", "changed")
		return nil
	}
	return deny(setAt(".grit/pins.json", d.rules.server.SetBy("pin")), "the tool's definition has changed since it was accepted", "run `grit trust` to see the change, and accept it")
}

func (d *decision) operationFits() error { return denied(d.agent.CheckOperation(d.tool.Tool)) }

func (d *decision) classFits() error { return denied(d.agent.CheckClass(d.tool.Tool)) }

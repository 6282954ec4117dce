package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// A currentPolicy is what the gate found when it last looked for an edit.
type currentPolicy struct {
	gate  *Gate
	rules *rules // the last good ones
	err   error  // why no call may pass until a person acts
}

// currentPolicy picks up an edit to the policy.
func (g *Gate) currentPolicy() *currentPolicy {
	p := &currentPolicy{gate: g, rules: g.rules.Load()}
	p.err = cmp.Or(g.project.Own.Check(), g.unloaded)
	if p.err == nil && p.rules.outdated() {
		p.rules, p.err = g.reload()
	}
	if child := &p.rules.server.Child; p.err == nil && g.started != nil && g.started != child && !g.started.Equal(*child) {
		p.err = hint.With(errors.New("an edit to the policy changed the server's environment or sandbox, which are fixed when it starts"),
			"restart the server in your client, or undo the edit")
	}
	return p
}

func (g *Gate) loadRules() (*rules, error) {
	if !g.explaining() {
		if err := g.project.OldPolicies.Tidy(); err != nil {
			return nil, err
		}
	}
	accepted, err := g.project.OldPolicies.Accepted()
	if err != nil {
		return nil, err
	}
	p, err := g.project.Policy()
	if err != nil {
		return nil, err
	}
	r := g.rulesOf(p)
	r.accepted = accepted
	return r, nil
}

func (g *Gate) rulesOf(p *policy.Policy) *rules {
	launch := policy.Launch{Name: g.name, Command: g.config.Command, Dir: g.config.Dir, Env: os.Environ(), Builtin: g.builtin, Remote: g.config.URL != ""}
	return newRules(g.project, p, launch, g.agent)
}

// reload returns the old rules with its error.
func (g *Gate) reload() (*rules, error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	old := g.rules.Load()
	r, err := g.loadRules()
	if err == nil && r.Hash != old.Hash && g.ledger != nil {
		_, err = g.ledger.Append(&ledger.Record{Kind: ledger.KindPolicy, Server: g.name, Policy: r.Hash})
	}
	if err != nil {
		return old, err
	}
	g.rules.Store(r)
	if r.Hash != old.Hash && g.listener.PolicyChanged != nil {
		g.listener.PolicyChanged()
	}
	return r, nil
}

func (p *currentPolicy) Wait(tool string) host.Wait { return p.rules.tool(tool).wait }

func (p *currentPolicy) CheckMethod(method string) error {
	d := p.rules.server.CheckMethod(method)
	if d == nil {
		return nil
	}
	err := hint.With(fmt.Errorf("denied %s: %s (%s)", method, d.Reason, d.Rule), "%s", d.Hint)
	if r := p.gate.enforced(p.rules); r == nil || r.server.CheckMethod(method) == nil {
		p.gate.event("would_deny", err.Error())
		return nil
	}
	p.gate.event("denied", err.Error())
	return err
}

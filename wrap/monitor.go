package wrap

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/policy"
)

// Monitoring waives the policy's denials, but not an organisation's. A step
// reports only the first rule that refuses, so one that was waived is run again,
// with the organisation's layer as the whole policy.

// monitoring reports whether denials are only to be recorded, by the gate's own
// setting or by `grit monitor`. A switch that cannot be read is off.
func (g *Gate) monitoring() bool {
	if g.config.Monitor || g.explaining() {
		return g.config.Monitor
	}
	state, err := g.project.Monitor.State()
	if err != nil {
		g.notef("%v", err)
	}
	return state != nil
}

// enforced returns the rules that can refuse: r, or under monitoring the
// organisation's layer, or nil if there is none.
func (g *Gate) enforced(r *rules) *rules {
	if g.monitoring() {
		return r.organisation()
	}
	return r
}

// timeout returns how long the call may take, or zero for no limit.
func (d *decision) timeout() time.Duration {
	if d.tool.Timeout == 0 {
		return 0
	}
	switch r := d.gate.enforced(d.rules); r {
	case nil:
		return 0
	case d.rules:
		return d.tool.Timeout
	default:
		return d.toolIn(r).Timeout
	}
}

func (r *review) toolIn(other *rules) *toolRules {
	if r.resource {
		return other.resource
	}
	return other.tool(r.name)
}

// askOrganisation returns the organisation's verdict at a step whose denial was waived.
func (r *review) askOrganisation(step string, check func() error, waived error) error {
	org := r.rules.organisation()
	if org == nil {
		return nil
	}
	// These two steps cannot run twice, but what they found is enough.
	switch step {
	case "changes":
		if r.toolIn(org).UndoStray {
			return waived
		}
		return nil
	case "scan":
		if blocksAt(r.toolIn(org).Scan, waived) {
			return waived
		}
		return nil
	}

	rules, tool, agent := r.rules, r.tool, r.agent
	defer func() { r.rules, r.tool, r.agent = rules, tool, agent }()
	r.rules, r.tool = org, r.toolIn(org)
	r.agent, _ = org.Agent(r.gate.agent) // A layer by itself takes every agent as declared.
	r.holds = slices.DeleteFunc(r.holds, func(d *denial) bool { return !r.isOrganisations(d) })
	err := check()

	// The other steps also apply rules that are no layer's, such as a token's.
	onlyPolicy := slices.Contains([]string{"rate", "pin", "path", "command", "cedar", "flow", "size"}, step)
	if d, ok := errors.AsType[*denial](err); ok && !onlyPolicy && !r.isOrganisations(d) {
		return nil
	}
	return err
}

func (r *review) isOrganisations(d *denial) bool {
	return strings.Contains(d.Rule, r.gate.project.OrganisationPolicy())
}

// blocksAt reports whether these levels would block what made a scan's denial.
func blocksAt(levels policy.Scan, err error) bool {
	d, ok := errors.AsType[*denial](err)
	return ok && slices.ContainsFunc(d.blocked, func(f scan.Finding) bool {
		level := map[scan.Kind]policy.Response{scan.Secret: levels.Secrets, scan.PII: levels.PII, scan.Injection: levels.Injection}[f.Kind]
		return level == policy.Block && !slices.Contains(levels.Ignore, f.Rule)
	})
}

// withholds reports whether a scan's denial of text that is no tool's result stands.
func (g *Gate) withholds(d *denial) bool {
	all := g.rules.Load()
	r := g.enforced(all)
	return r == all || r != nil && blocksAt(r.Scan, d)
}

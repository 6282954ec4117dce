package wrap

import (
	"errors"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/policy"
)

// The reference memory server offers its whole graph both as a resource and through a tool.
const (
	graphURI  = "memory://knowledge-graph"
	graphTool = "read_graph"
)

// toolBehindResource names the tool that gives what the request would read, or is empty if none is known.
func (d *decision) toolBehindResource() string {
	isGraph := func(uri string) bool {
		return d.rules.server.Profile == "memory" || strings.Contains(strings.ToLower(uri), graphURI)
	}
	if slices.ContainsFunc(d.origin.URIs, isGraph) {
		return graphTool
	}
	return ""
}

// resourceAllowed judges a resource as a call of the tool that gives the same
// data, since the tool's rules would mean nothing if the resource were free.
func (d *decision) resourceAllowed() error {
	name := d.toolBehindResource()
	if name == "" {
		return nil
	}
	t := d.rules.tool(name)
	call := &decision{ctx: d.ctx, witness: d.witness, facts: d.facts, review: &review{
		gate: d.gate, rules: d.rules, tool: t, agent: d.agent, ticket: ticket{name: name, arguments: []byte("{}")},
	}}
	for _, check := range []func() error{call.toolAllowed, call.operationFits, call.classFits, call.cedarPermits, call.labelAllows, call.takeRate} {
		if err := check(); err != nil {
			return aboutResource(name, err)
		}
	}
	if t.Action == policy.Approve || t.Variable || len(call.holds)+len(t.before)+len(t.after) > 0 {
		return aboutResource(name, deny(t.Rule, "it needs approval, has hooks, or gives a variable, which a resource cannot", "call that tool instead"))
	}

	entry := *d.tool.Tool
	entry.Untrusted, entry.Scan, entry.MaxResult = t.Untrusted, t.Scan, t.MaxResult
	resource := *d.tool
	resource.Tool = &entry
	d.tool = &resource
	return nil
}

func aboutResource(tool string, err error) error {
	if d, ok := errors.AsType[*denial](err); ok {
		d.Reason = "the resource has the same data as " + tool + ", and " + d.Reason
	}
	return err
}

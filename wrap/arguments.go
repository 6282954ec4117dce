package wrap

import (
	"maps"
	"slices"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
	"github.com/grit-mcp/grit/policy"
)

func (c *Call) argumentsMatch() error {
	if d := c.tool.CheckArguments(c.judged); d != nil {
		return denied(d)
	}
	if c.tool.Mutates && c.gate.scanner.CarriesMarker(c.judged) {
		return deny("redaction", "the arguments carry a redaction marker, which would be written over the real value",
			"edit only the line that you mean to change, and leave the redacted text out of the call")
	}
	return nil
}

// A pathCheck gathers the verdicts on the paths of one call. It goes on after a
// denial, because under monitoring the call does, and must still be snapshotted.
type pathCheck struct {
	rules                 *contain.Rules
	paths, named, aliases []string
	edits                 []rawjson.Edit
	denial                *contain.Denial
}

func (p *pathCheck) add(v argpath.Value, bases []string, access contain.Access) []string {
	result, d := p.rules.Check(contain.Request{Path: v.Text, Bases: bases, Access: access, Rewrite: v.Rewrite})
	if d != nil && (p.denial == nil || d.Own && !p.denial.Own) {
		p.denial = d
	}
	if result.Forward != "" && v.Rewrite {
		p.edits = append(p.edits, rawjson.Edit{Start: v.Start, End: v.End, With: rawjson.Quote(result.Forward)})
	}
	p.paths, p.aliases = append(p.paths, result.Paths...), append(p.aliases, result.Aliases...)
	if access == contain.Write {
		p.named = append(p.named, result.Paths...)
	}
	return result.Paths
}

func (p *pathCheck) err() error {
	if d := p.denial; d != nil {
		return &denial{Denial: policy.Denial{Rule: d.Rule, Reason: d.Reason, Hint: d.Hint}, firm: d.Own}
	}
	return nil
}

func (c *Call) containPaths() error {
	p, err := c.checkPaths()
	if err != nil {
		return err
	}
	c.judged, c.paths, c.named, c.aliases = rawjson.Splice(c.judged, p.edits), p.paths, p.named, p.aliases
	return p.err()
}

func (c *Call) checkPaths() (p pathCheck, err error) {
	arguments := rawjson.Of(c.judged)
	var workdirs, values []argpath.Value
	if c.tool.Workdir != "" {
		workdirs, err = argpath.Select(arguments, c.tool.Workdir)
	}
	if err == nil && c.tool.Paths == nil {
		values, err = argpath.Infer(arguments)
	} else if err == nil {
		values, err = argpath.Select(arguments, c.tool.Paths...)
	}
	if err != nil { // firm, since a path that cannot be read may be one of grit's own
		return p, deny(c.tool.Rule, err.Error(), "give each path as text, once; or set the tool's paths to the arguments that hold them").firmly()
	}

	p.rules = c.tool.paths()
	access, workAccess := contain.Read, contain.Read
	if c.tool.Mutates {
		access, workAccess = contain.Write, contain.WorkIn
	}
	start := []string{c.rules.server.Base}
	var bases []string
	for _, v := range workdirs {
		bases = append(bases, p.add(v, start, workAccess)...)
	}
	if bases == nil {
		bases = start
	}
	for _, v := range values {
		if !slices.ContainsFunc(workdirs, func(w argpath.Value) bool { return w.Start == v.Start }) {
			p.add(v, bases, access)
		}
	}
	return p, nil
}

func (c *Call) containResources() error {
	p := pathCheck{rules: c.tool.paths()}
	for _, uri := range c.request.uris {
		if argpath.IsLocal(uri) {
			p.add(argpath.Value{Text: uri}, []string{c.rules.server.Base}, contain.Read)
		}
	}
	c.paths, c.aliases = p.paths, p.aliases
	return p.err()
}

func (c *Call) cedarPermits() error {
	if !c.rules.HasCedar() {
		return nil
	}
	label, err := c.gate.state.Label(c.gate.agent)
	if err != nil {
		return err
	}
	return denied(c.rules.CheckCedar(policy.Call{
		Agent: c.gate.agent, Tool: c.request.Tool, Entry: c.tool.Tool, Arguments: c.judged, Paths: c.paths, Label: parts(label.Join(c.carried())),
	}))
}

// fillSecrets makes the arguments that leave. The agent's own value for a
// secret's argument is dropped, and what monitoring waived gets no secret.
func (c *Call) fillSecrets() error {
	c.Arguments = c.judged
	if len(c.tool.Secrets) == 0 || c.wouldDeny != nil {
		return nil
	}
	for _, argument := range slices.Sorted(maps.Keys(c.tool.Secrets)) {
		arguments := rawjson.Of(c.Arguments)
		if err := rpc.Pick(arguments, field(argument, new(rawjson.Value))); err != nil {
			return hint.With(err, "leave it out; grit fills it in")
		}
		value, err := c.gate.secret(c.tool.Secrets[argument])
		if err != nil {
			return err
		}
		c.Arguments = rawjson.Splice(c.Arguments, []rawjson.Edit{arguments.Set(argument, rawjson.Quote(value))})
	}
	return nil
}

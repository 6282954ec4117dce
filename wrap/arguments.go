package wrap

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/policy"
)

func (d *decision) argumentsMatch() error {
	if err := denied(d.tool.CheckArguments(d.arguments)); err != nil {
		return err
	}
	if d.tool.Mutates && d.witness.is(marked, "", func() bool { return d.gate.project.Scanner.CarriesMarker(d.arguments) }) {
		return deny("redaction", "the arguments carry a redaction marker, which would be written over the real value",
			"edit only the line that you mean to change, and leave the redacted text out of the call")
	}
	return nil
}

// A pathCheck gathers the verdicts on the paths of one call. It goes on after a
// denial, because under monitoring the call does, and must still be snapshotted.
type pathCheck struct {
	witness               witness
	rules                 *contain.Rules
	paths, named, aliases []string
	edits                 []rawjson.Edit
	denial                *contain.Denial
	asSent                bool // No path will be rewritten.
	ofLayer               bool // The denial is from another view than the first.

	// resolved has the readings of each absolute path that was read through no
	// link, so that later views need not ask the disk again. With one view it is nil.
	resolved map[string][]string
}

// refuse keeps the first denial, unless a later one is about grit's own files.
func (p *pathCheck) refuse(d *contain.Denial) {
	if d != nil && (p.denial == nil || d.Own && !p.denial.Own) {
		p.denial = d
	}
}

func (p *pathCheck) add(v argpath.Value, bases []string, access contain.Access) []string {
	v.Rewrite = v.Rewrite && !p.asSent
	forbidden := func(path string) bool { return p.rules.Judge(path, access) != nil }
	if known := p.resolved[v.Text]; known != nil && access == contain.Read && !v.Rewrite && !slices.ContainsFunc(known, forbidden) {
		p.paths = append(p.paths, known...)
		return known
	}
	result, d := p.witness.checkPath(p.rules, contain.Request{Path: v.Text, Bases: bases, Access: access, Rewrite: v.Rewrite})
	p.refuse(d)
	sent := cmp.Or(result.Forward, v.Text)
	if p.resolved != nil && access == contain.Read && d == nil && result.Aliases == nil && filepath.IsAbs(sent) {
		p.resolved[sent] = result.Paths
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
		return &denial{Denial: policy.Denial{Rule: d.Rule, Reason: d.Reason, Hint: d.Hint}, unwaivable: d.Own}
	}
	return nil
}

func (d *decision) containPaths() error {
	d.facts.hasPaths = true
	if d.gate.builtin {
		return d.containOwnPaths()
	}
	p, err := d.checkPaths()
	if err != nil {
		return err
	}
	if !d.rules.alone { // The snapshot goes by what the whole policy found.
		d.asGiven = d.arguments
		d.arguments, d.paths, d.named, d.aliases = rawjson.Splice(d.arguments, p.edits), p.paths, p.named, p.aliases
	}
	switch {
	case p.ofLayer:
		p.denial.Hint += "; that file finds the call's paths by itself, so set the tool's paths or mutates there if they are wrong"
	case p.denial != nil:
		p.denial.Hint = d.pathHint(p)
	}
	return p.err()
}

// checkPaths judges the paths that each view of the tool finds. Only the first
// view's are rewritten and count as named. The others judge what will be sent.
func (d *decision) checkPaths() (pathCheck, error) {
	var resolved map[string][]string
	if len(d.tool.views) > 1 {
		resolved = map[string][]string{}
	}
	p, err := d.checkView(d.tool.views[0], d.arguments, !d.gate.hooked, resolved)
	// By now the whole policy has rewritten the paths, perhaps from another folder than this layer would.
	if d.rules.alone && err == nil && p.denial == nil && d.asGiven != nil {
		p, err = d.checkView(d.tool.views[0], d.asGiven, !d.gate.hooked, nil)
		p.edits = nil
	}
	if err != nil || len(d.tool.views) == 1 {
		return p, err
	}
	sent := rawjson.Splice(d.arguments, p.edits)
	for _, v := range d.tool.views[1:] {
		forms := [][]byte{sent}
		// Another layer's workdir decided what the relative paths became, and this one may read them otherwise.
		if len(p.edits) > 0 && v.Workdir != d.tool.Workdir {
			forms = append(forms, d.arguments)
		}
		for _, arguments := range forms {
			other, err := d.checkView(v, arguments, false, resolved)
			if err != nil {
				return p, err
			}
			p.paths, p.aliases = append(p.paths, other.paths...), append(p.aliases, other.aliases...)
			p.refuse(other.denial)
			p.ofLayer = p.ofLayer || other.denial != nil && p.denial == other.denial
		}
	}
	return p, nil
}

func (d *decision) checkView(v view, call []byte, rewrite bool, resolved map[string][]string) (p pathCheck, err error) {
	arguments := rawjson.Of(call)
	var workdirs, values []argpath.Value
	if v.Workdir != "" {
		workdirs, err = argpath.Select(arguments, v.Workdir)
	}
	if err == nil && v.Paths == nil {
		values, err = argpath.Infer(arguments)
	} else if err == nil {
		values, err = argpath.Select(arguments, v.Paths...)
	}
	if err != nil { // unwaivable, since a path that cannot be read may be one of grit's own
		return p, deny(d.tool.Rule, err.Error(), "give each path as text, once; or set the tool's paths to the arguments that hold them").evenIfMonitoring()
	}

	p = pathCheck{witness: d.witness, rules: v.rules(), asSent: !rewrite, resolved: resolved}
	access, workAccess := contain.Read, contain.Read
	if v.Mutates {
		access, workAccess = contain.Write, contain.WorkIn
	}
	start := []string{d.startOf(v.Base)}
	var bases []string
	for _, workdir := range workdirs {
		bases = append(bases, p.add(workdir, start, workAccess)...)
	}
	if bases == nil {
		bases = start
	}
	if d.stages() {
		values = d.checkPathspecs(&p, values, bases[0])
	}
	for _, value := range values {
		switch {
		case slices.ContainsFunc(workdirs, func(w argpath.Value) bool { return w.Start == value.Start }):
		case v.Paths == nil && d.guessesWorkdir(arguments, value, bases[0]):
			p.add(value, bases, workAccess)
		default:
			p.add(value, bases, access)
		}
	}
	return p, nil
}

func (d *decision) containResources() error {
	if d.gate.config.URL != "" { // Its file URIs name files of its own.
		return nil
	}
	p := pathCheck{witness: d.witness, rules: d.tool.paths()}
	for _, uri := range d.origin.URIs {
		if argpath.IsLocal(uri) {
			p.add(argpath.Value{Text: uri}, []string{d.startOf(d.rules.server.Base)}, contain.Read)
		}
	}
	d.paths, d.aliases = p.paths, p.aliases
	return p.err()
}

func (d *decision) cedarPermits() error {
	if !d.rules.HasCedar() {
		return nil
	}
	label, err := d.ownLabel()
	if err != nil {
		return err
	}
	call := policy.Call{
		Agent: d.gate.agent, Tool: d.name, Entry: d.tool.Tool, Arguments: d.arguments, Paths: d.paths, Label: policyLabel(label.Join(d.variablesLabel())),
	}
	if why := d.rules.CheckCedar(call); why != nil || d.asGiven == nil || bytes.Equal(d.asGiven, d.arguments) {
		return denied(why)
	}
	call.Arguments = d.asGiven
	return denied(d.rules.CheckCedarAsGiven(call))
}

// fillSecrets makes the arguments that leave. The agent's own value for a
// secret's argument is dropped, and what monitoring waived gets no secret.
func (d *decision) fillSecrets() error {
	d.outgoing = d.arguments
	if len(d.tool.Secrets) == 0 || d.waived != nil || d.gate.hooked {
		return nil
	}
	for _, argument := range slices.Sorted(maps.Keys(d.tool.Secrets)) {
		arguments := rawjson.Of(d.outgoing)
		if err := rawjson.Pick(arguments, rawjson.Key(argument, new(rawjson.Value))); err != nil {
			return hint.With(err, "leave it out; grit fills it in")
		}
		value, err := d.gate.project.Secret(d.tool.Secrets[argument])
		if err != nil {
			return err
		}
		d.outgoing = rawjson.With(d.outgoing, argument, rawjson.Quote(value))
	}
	return nil
}

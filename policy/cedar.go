package policy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// maxCedarDepth bounds the arguments that are converted for Cedar.
const maxCedarDepth = 64

// A Call is what a Cedar file is asked about.
type Call struct {
	Agent, Tool string
	Entry       *Tool
	Arguments   []byte   // valid JSON, or empty
	Paths       []string // resolved
	Label       Label
}

type cedarFile struct {
	name       string
	policies   *cedar.PolicySet
	hasPermit  bool
	attributes []string // every name that the policies look up

	// comparedWith has, for an attribute, a value that the policies compare it with.
	comparedWith map[cedar.String]cedar.Value
}

func (d *decoder) cedarFile(n *node) {
	l, path := d.layer, d.root(n)
	data, err := d.loader.read(d.loader.inCheckout(path))
	if err != nil {
		d.fail(n, fmt.Sprintf("cannot read the Cedar file: %v", err), "give its path from the project's root, or remove cedar")
		return
	}
	l.files = append(l.files, path)
	l.hash = sum([]byte(l.hash + "\n" + sum(data) + "\n"))
	c := &cedarFile{name: d.loader.display(path), comparedWith: map[cedar.String]cedar.Value{}}
	// As for the policy itself, an empty file is most likely one being saved.
	if len(data) == 0 {
		d.fail(n, c.name+" is empty", "put a policy or a comment in it, or remove cedar")
		return
	}
	if err := c.parse(data); err != nil {
		d.fail(n, fmt.Sprintf("%s: %v", c.name, err), "mend the Cedar file")
	}
	l.cedar = c
}

func (c *cedarFile) parse(data []byte) error {
	text, err := utf8Text(data)
	if err != nil {
		return err
	}
	// Cedar ends a comment only at LF, and would lose what an editor shows on the lines after it.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n").Replace(string(text))
	if err := checkCedarSize(lines); err != nil {
		return err
	}
	c.policies, err = cedar.NewPolicySetFromBytes(c.name, []byte(lines))
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(maps.Collect(c.policies.All()))) {
		p := c.policies.Get(id)
		c.hasPermit = c.hasPermit || p.Effect() == cedar.Permit
		c.noteLookups(p)
	}
	c.attributes = set(c.attributes)
	return nil
}

// HasCedar reports whether the policy names a Cedar file, so that a caller can
// skip gathering what only [Policy.CheckCedar] needs.
func (p *Policy) HasCedar() bool {
	return slices.ContainsFunc(p.layers, func(l *layer) bool { return l.cedar != nil }) ||
		slices.ContainsFunc(p.parts, func(part part[*Policy]) bool { return part.value.HasCedar() })
}

// CheckCedar asks each layer's Cedar file. A forbid that matches denies, and so
// does any error. If a file has a permit, one of that file's must match.
func (p *Policy) CheckCedar(call Call) *Denial {
	for _, l := range p.layers {
		if l.cedar == nil {
			continue
		}
		for _, seen := range call.Entry.seenBy(l) {
			own := call
			own.Entry = seen
			if d := l.cedar.check(own); d != nil {
				return d
			}
		}
	}
	return firstDenial(p.parts, func(i int, p *Policy) *Denial {
		own := call
		own.Entry = call.Entry.part(i)
		return p.CheckCedar(own)
	})
}

// CheckCedarAsGiven is for a call whose paths were made absolute, with its
// arguments as they were before. It asks the Cedar file of each layer that by
// itself would not have rewritten them so, and that was written for this form.
func (p *Policy) CheckCedarAsGiven(call Call) *Denial {
	merged := call.Entry
	for _, l := range p.layers {
		call.Entry = merged.alone[l]
		if p.alone {
			call.Entry, merged = merged, cmp.Or(merged.whole, merged)
		}
		if l.cedar == nil || call.Entry == nil || call.Entry.selectsAs(merged) {
			continue
		}
		if d := l.cedar.check(call); d != nil {
			return d
		}
	}
	return firstDenial(p.parts, func(i int, p *Policy) *Denial {
		call.Entry = merged.part(i)
		if call.Entry.selectsAs(merged) {
			return p.CheckCedarAsGiven(call)
		}
		return cmp.Or(p.CheckCedar(call), p.CheckCedarAsGiven(call))
	})
}

func (c *cedarFile) check(call Call) *Denial {
	arguments, err := c.value(rawjson.Of(call.Arguments), 0)
	if err != nil {
		return &Denial{Rule: c.name, Reason: err.Error(), Hint: "send the arguments as the tool's schema gives them"}
	}
	if arguments == nil {
		arguments = cedar.NewRecord(nil)
	}
	if d := c.verdict(c.ask(call, arguments)); d != nil {
		return d
	}
	converted := c.converted(arguments, nil)
	if converted.Equal(arguments) {
		return nil
	}
	decision, diagnostic := c.ask(call, converted)
	// A policy that fails only on a converted value was written for the one that was sent.
	diagnostic.Errors = nil
	return c.verdict(decision, diagnostic)
}

func (c *cedarFile) ask(call Call, arguments cedar.Value) (cedar.Decision, cedar.Diagnostic) {
	paths := make([]cedar.Value, len(call.Paths))
	for i, path := range call.Paths {
		paths[i] = cedar.String(path)
	}
	return cedar.Authorize(c.policies, nil, cedar.Request{
		Principal: cedar.NewEntityUID("Agent", cedar.String(call.Agent)),
		Action:    cedar.NewEntityUID("Action", "call"),
		Resource:  cedar.NewEntityUID("Tool", cedar.String(call.Entry.Server+"/"+call.Tool)),
		Context: cedar.NewRecord(cedar.RecordMap{
			"arguments": arguments,
			"paths":     cedar.NewSet(paths...),
			"class":     cedar.String(call.Entry.Class),
			"mutates":   cedar.Boolean(call.Entry.Mutates),
			"label": cedar.NewRecord(cedar.RecordMap{
				"untrusted": cedar.Boolean(call.Label.Untrusted),
				"secret":    cedar.Boolean(call.Label.Secret),
			}),
		}),
	})
}

func (c *cedarFile) verdict(decision cedar.Decision, diagnostic cedar.Diagnostic) *Denial {
	// Policies run in no set order, so the first in the file is the one named.
	switch {
	case len(diagnostic.Errors) > 0:
		e := slices.MinFunc(diagnostic.Errors, func(a, b cedar.DiagnosticError) int { return cmp.Compare(a.Position.Offset, b.Position.Offset) })
		return &Denial{
			Rule:   fmt.Sprintf("%s:%d", c.name, e.Position.Line),
			Reason: "a Cedar policy could not be evaluated: " + e.Message,
			Hint:   "test for an argument before using it, like `context.arguments has branch && ...`",
		}
	case decision == cedar.Allow:
		return nil
	case len(diagnostic.Reasons) > 0:
		r := slices.MinFunc(diagnostic.Reasons, func(a, b cedar.DiagnosticReason) int { return cmp.Compare(a.Position.Offset, b.Position.Offset) })
		return &Denial{
			Rule:   fmt.Sprintf("%s:%d", c.name, r.Position.Line),
			Reason: "a Cedar policy forbids the call",
			Hint:   "to allow it, change or remove that forbid",
		}
	case c.hasPermit:
		return &Denial{Rule: c.name, Reason: "no Cedar policy permits the call", Hint: "to allow it, add a permit that matches it"}
	}
	return nil
}

// value converts JSON for Cedar. It returns nil for null, which Cedar lacks.
func (c *cedarFile) value(v rawjson.Value, depth int) (cedar.Value, error) {
	if depth > maxCedarDepth {
		return nil, fmt.Errorf("the arguments are nested over %d deep", maxCedarDepth)
	}
	switch v.Kind() {
	case rawjson.True, rawjson.False:
		return cedar.Boolean(v.Kind() == rawjson.True), nil
	case rawjson.String:
		return cedar.String(v.Text()), nil
	case rawjson.Number:
		return cedarNumber(string(v.Bytes())), nil
	case rawjson.Array:
		var elements []cedar.Value
		for element := range v.Elements() {
			e, err := c.value(element, depth+1)
			if err != nil {
				return nil, err
			}
			if e != nil {
				elements = append(elements, e)
			}
		}
		return cedar.NewSet(elements...), nil
	case rawjson.Object:
		members := cedar.RecordMap{}
		for key, member := range v.Members() {
			name := key.Text()
			i := slices.IndexFunc(c.attributes, func(a string) bool { return strings.EqualFold(a, name) })
			if i >= 0 && !slices.Contains(c.attributes, name) {
				return nil, fmt.Errorf("argument %q differs from %q only in letter case", name, c.attributes[i])
			}
			m, err := c.value(member, depth+1)
			if err != nil {
				return nil, err
			}
			if m != nil {
				members[cedar.String(name)] = m
			}
		}
		return cedar.NewRecord(members), nil
	}
	return nil, nil
}

// cedarNumber gives 1, 1.0 and 1e0 the same value, as servers do. A number that
// Cedar cannot hold stays text, so comparing it with < is an error, and denies.
func cedarNumber(text string) cedar.Value {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return cedar.Long(i)
	}
	f, _ := strconv.ParseFloat(text, 64)
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return cedar.Long(f)
	}
	if decimal, err := types.ParseDecimal(strconv.FormatFloat(f, 'f', -1, 64)); err == nil {
		return decimal
	}
	return cedar.String(text)
}

package wrap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/policy"
)

type listedTool struct {
	name       string
	definition []byte
	allowed    bool
}

// ListTools returns a result of tools/list, such as {"tools":[{"name":"save"}]},
// as the agent may see it. It leaves out the tools that would be denied, checks
// the others against their pins, and screens their text. A page in which
// nothing changes is returned as it is; any other is marked as private to caches.
func (g *Gate) ListTools(page []byte) ([]byte, error) {
	if _, err := rawjson.Parse(page); err != nil {
		return nil, fmt.Errorf("the list of tools cannot be read: %w", err)
	}
	var array rawjson.Value
	if err := rawjson.Pick(rawjson.Of(page), rawjson.Key("tools", &array)); err != nil || array.Kind() != rawjson.Array {
		return nil, cmp.Or(err, errors.New("the server's list of tools is not a list"))
	}
	r := g.currentPolicy().rules    // while the policy is broken, the last good one holds
	agent, unknown := g.identify(r) // an unknown agent sees the tools, so that a call can tell it what is wrong
	var tools []listedTool
	for definition := range array.Elements() {
		var name rawjson.Value
		t := listedTool{definition: definition.Bytes()}
		err := rawjson.Pick(definition, rawjson.Key("name", &name))
		if err == nil && name.Exact() {
			t.name = name.Text()
			rules := r.tool(t.name)
			t.allowed = rules.denial == nil && (unknown != nil || g.checkTool(r, agent, t.name, rules) == nil)
		}
		tools = append(tools, t)
	}
	g.learnSecrets()
	if err := g.pin(r, tools); err != nil {
		return nil, err
	}

	var shown [][]byte
	same := true
	for _, t := range tools {
		if !t.allowed && (t.name == "" || !g.listsAnyway(r, t.name)) {
			same = false
			continue
		}
		definition, err := g.screen(protocol.ListTools, advertise(t.definition, r.tool(t.name)))
		if err == nil {
			shown = append(shown, definition)
			g.schemas.note(t.name, definition)
		}
		same = same && err == nil && bytes.Equal(definition, t.definition)
	}
	if r.server.Rule == "" && len(tools) > 0 && !g.monitoring() {
		g.notef("the policy has no section for the server %q, so it has no tools; run `grit init`", g.name)
	}
	rest := rawjson.Splice(page, []rawjson.Edit{array.Replace([]byte("[]"))})
	screened, err := g.screen("tools/list page", rest)
	if err != nil || same && bytes.Equal(screened, rest) {
		return page, err
	}
	// This page is for one agent under one policy, so no shared cache may give it to another.
	if scope := rawjson.Of(screened).Get("cacheScope"); scope.Present() && !scope.Is("private") {
		screened = rawjson.With(screened, "cacheScope", []byte(`"private"`))
	}
	return rawjson.With(screened, "tools", fmt.Appendf(nil, "[%s]", bytes.Join(shown, []byte(",")))), nil
}

// listsAnyway reports whether monitoring shows a tool that the policy would deny.
func (g *Gate) listsAnyway(r *rules, name string) bool {
	org := g.enforced(r)
	if org == nil || org == r {
		return org == nil
	}
	agent, _ := org.Agent(g.agent) // A layer by itself takes every agent as declared.
	return g.checkTool(org, agent, name, org.tool(name)) == nil
}

// pin checks the definitions of the allowed tools, and under block, disallows those that have changed.
func (g *Gate) pin(r *rules, tools []listedTool) error {
	var pinned []*listedTool
	var definitions [][]byte
	for i, t := range tools {
		if t.allowed && r.server.Pin != policy.Off {
			// Definitions are kept on disk, so a vault value in one is masked first.
			pinned, definitions = append(pinned, &tools[i]), append(definitions, g.project.HideInJSON(t.definition))
		}
	}
	if pinned == nil {
		return nil
	}
	verdicts, err := g.project.Pins.Observe(g.name, definitions)
	for i, v := range verdicts {
		if !v.Accepted {
			pinned[i].allowed = r.server.Pin == policy.Warn
			g.event("pin", pinned[i].name+" has changed")
			g.notef("the definition of %s has changed; run `grit trust` to see how", pinned[i].name)
		}
	}
	return err
}

// advertise takes out of a definition the arguments that grit fills in, and the
// schema of a result that grit may replace.
func advertise(definition []byte, t *toolRules) []byte {
	if v := rawjson.Of(definition); (t.Variable || t.before != nil || t.after != nil) && v.Get("outputSchema").Present() {
		definition = v.Without("outputSchema").With
	}
	if len(t.Secrets) == 0 {
		return definition
	}
	hidden := slices.Collect(maps.Keys(t.Secrets))
	schema := rawjson.Of(definition).Get("inputSchema")
	var edits []rawjson.Edit
	if properties := schema.Get("properties"); properties.Kind() == rawjson.Object {
		edits = append(edits, properties.Without(hidden...))
	}
	if required := schema.Get("required"); required.Kind() == rawjson.Array {
		var names [][]byte
		for name := range required.Elements() {
			if !slices.ContainsFunc(hidden, name.Is) {
				names = append(names, name.Bytes())
			}
		}
		edits = append(edits, required.Replace(fmt.Appendf(nil, "[%s]", bytes.Join(names, []byte(",")))))
	}
	return rawjson.Splice(definition, edits)
}

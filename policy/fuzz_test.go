package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// A project's layer lifts nothing that the layer above it forbids.
func FuzzLayers(f *testing.F) {
	const rules = `forbid (principal, action, resource) when { context.arguments has n && [1, 2].contains(context.arguments.n) }; // "(`
	f.Add("deny = ['{a,b}/[x-z]*']\nnotify = ['sh', '-c', 'x']\n[commands]\ndeny = ['git push']\n[servers.s.tools.t]\naction = 'deny'",
		"unprotect = ['.env']\n[commands]\nexempt = ['git *']\n[servers.s.tools.'*']\naction = 'allow'", rules, `{"n":"1"}`)
	f.Add("require_token = true\n[[hooks]]\nwhen = 'before'\ncommand = ['python3', '~/check.py']\n[servers.s.tools.'*']\naction = 'approve'\nmutates = true\n[scan]\npii = 'block'",
		"[[hooks]]\nwhen = 'after'\ncommand = './check -v'\n[servers.s.tools.t]\nmutates = false\n[builtin.shell]\naction = 'approve'\n[snapshot]\nkeep = '2d'",
		`/* ) */ permit (principal, action, resource) unless { context.arguments.a == "\"" };`, `{"a":[true,1.5,null]}`)
	o, layers := layered(f, "", "", "")
	f.Fuzz(func(t *testing.T, upper, own, rules, arguments string) {
		checkCedarLimit(t, rules)
		if strings.Contains(upper+own, "cedar") {
			return // It could name any file.
		}
		write(t, filepath.Join(o.Root, "rules.cedar"), rules)
		write(t, layers.Person, "version = 1\n"+upper)
		load := func(own string) *Policy {
			write(t, filepath.Join(o.Root, policyFile), "version = 1\n"+own)
			p, err := LoadLayers(o, layers)
			if err != nil && hint.Of(err) == "" {
				t.Fatalf("no hint for %v", err)
			}
			return p
		}
		alone, merged := load(""), load("cedar = 'rules.cedar'\n"+own)
		if alone == nil || merged == nil {
			return
		}
		checkNothingLifted(t, alone, merged)
		entry, _ := merged.Server(Launch{Name: "s"}).Tool("t")
		if _, err := rawjson.Parse([]byte(arguments)); err != nil || entry == nil {
			return
		}
		if d := merged.CheckCedar(Call{Agent: "a", Tool: "t", Entry: entry, Arguments: []byte(arguments)}); d != nil && (d.Rule == "" || d.Hint == "") {
			t.Fatalf("%+v names no rule or no remedy", d)
		}
	})
}

func checkNothingLifted(t *testing.T, alone, merged *Policy) {
	lifted := map[string]bool{
		"deny":          !slices.Equal(merged.Deny[:len(alone.Deny)], alone.Deny),
		"read_only":     !slices.Equal(merged.ReadOnly[:len(alone.ReadOnly)], alone.ReadOnly),
		"require_token": alone.RequireToken && !merged.RequireToken,
		"notify":        !slices.Equal(merged.Notify, alone.Notify),
		"hooks":         len(slices.DeleteFunc(slices.Clone(merged.Hooks), func(h Hook) bool { return !h.Trusted })) != len(alone.Hooks),
		"commands":      alone.Commands != nil && len(merged.Commands.Deny) < len(alone.Commands.Deny),
		"scan":          alone.Scan.PII == Block && merged.Scan.PII != Block,
	}
	for launch, tool := range map[*Launch]string{{Name: "s"}: "t", {Builtin: true}: "shell"} {
		above, _ := alone.Server(*launch).Tool(tool)
		if both, _ := merged.Server(*launch).Tool(tool); above != nil && both != nil {
			lifted[tool] = stricter(above.Action, both.Action) != both.Action
		}
	}
	if above := alone.Server(Launch{Name: "s"}); slices.ContainsFunc(above.Tools, func(t *Tool) bool { return t.Name == "t" && t.Action == Deny }) {
		both, _ := merged.Server(Launch{Name: "s"}).Tool("t")
		lifted["a denied tool"] = both != nil && both.Action != Deny
	}
	for key, is := range lifted {
		if is {
			t.Errorf("the project's layer lifts %s", key)
		}
	}
}

// checkCedarLimit shows that no string or comment hides brackets from the limit that Cedar would read.
func checkCedarLimit(t *testing.T, rules string) {
	deep := "\nforbid (principal, action, resource) when { " + strings.Repeat("(", maxCedarBrackets) + "true" + strings.Repeat(")", maxCedarBrackets) + " };"
	if checkCedarSize(rules+deep) != nil {
		return
	}
	if _, err := cedar.NewPolicySetFromBytes("rules", []byte(rules+deep)); err == nil {
		t.Fatalf("%q hides what follows it", rules)
	}
}

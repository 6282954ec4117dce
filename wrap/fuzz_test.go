package wrap_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

// An export may hold any facts. None of them gets a denied tool through, or makes a recheck write.
func FuzzRecheck(f *testing.F) {
	home := f.TempDir()
	f.Setenv("HOME", home)
	config := wrap.Config{Dir: home, Policy: filepath.Join(f.TempDir(), "tried.toml")}
	const policy = `version = 1
deny = ["private"]
flow = { untrusted = ["docs"] }
commands = { deny = ["git push"] }
[servers.s.tools]
write = { paths = ["path"], workdir = "dir", match = { x = "^a" }, rate = "1/1m" }
sh = { command_argument = "x" }
never = { action = "deny" }
`
	if err := os.WriteFile(config.Policy, []byte(policy), 0o644); err != nil {
		f.Fatal(err)
	}
	const place = `{"root":"/nowhere/p","home":"/nowhere",`
	f.Add(place+`"paths":[{"given":"a","write":true,"rewrite":true,"resolved":["/nowhere/p/b"],"aliases":["/nowhere/p/a"],"sent":"/nowhere/p/a","below":["/nowhere/p/b/c"]}]}`, `{"path":"/nowhere/p/a","x":"ab"}`)
	f.Add(place+`"host":"hook","label":{"untrusted":"call 1, s/x","clean":true},"shell":{"arguments":["x"],"commands":[{"words":["rm","a"]}],"paths":[{"path":"/dev/sda","effect":"delete","command":0}]}}`, `{"x":"rm a"}`)
	f.Add(place+`"outline":"{\"x\":\"[grit:cut]\"}","token":{"id":"t","tools":["*"]},"rates":["r"],"empty":"r","again":true,"answers":{"marked":true},"server":{"name":"s","tool":"write"}}`, `{"x":"a…`)
	f.Add(place+`"resource":true,"uris":["file:///nowhere/p/private"],"command":["--url","https://example.com"],"hooks":["before x"],"held_by_hook":true}`, `{}`)
	f.Fuzz(func(t *testing.T, facts, arguments string) {
		calls := func(yield func(*ledger.Call, error) bool) {
			for i, name := range [][2]string{{"s", "write"}, {"s", "sh"}, {"builtin", "write"}, {"builtin", "shell"}, {"s", "never"}} {
				record := ledger.Record{
					Kind: ledger.KindCall, Agent: "default", Server: name[0], Tool: name[1], Decision: ledger.DecisionAllowed,
					Arguments: ledger.Cut([]byte(arguments)), Facts: []byte("{" + facts[min(1, len(facts)):]),
				}
				if !yield(&ledger.Call{ID: ledger.ID(i + 1), Record: record}, nil) {
					return
				}
			}
		}
		for v, err := range wrap.Recheck(context.Background(), config, calls, true) {
			if err != nil {
				return
			}
			if v.Would != ledger.DecisionAllowed && v.Reason == "" {
				t.Errorf("%s/%s would be %q, for no reason", v.Call.Server, v.Call.Tool, v.Would)
			}
			if v.Call.Tool == "never" && v.Would != ledger.DecisionDenied && !namesAnotherCall(facts) {
				t.Errorf("a denied tool would be %q: %s", v.Would, v.Reason)
			}
		}
		if written, _ := os.ReadDir(home); len(written) > 0 {
			t.Fatalf("a recheck wrote %s", written[0].Name())
		}
	})
}

// namesAnotherCall reports whether facts may say that the call was not one of its record's tool.
func namesAnotherCall(facts string) bool {
	return strings.Contains(facts, `"server"`) || strings.Contains(facts, `"resource"`) || strings.Contains(facts, `\u`)
}

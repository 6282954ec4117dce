package manual

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// These are the claims of UPGRADING in grit(1) that e2e's tests of the release leave open.
func TestAnOldWrapperBesideANewOne(t *testing.T) {
	t.Parallel()
	const policy = "[servers.test.tools.write]\npaths = [\"path\"]\n"
	released := "'" + testkit.Released(t) + "'"
	r := newReader(t)
	r.tidy()
	r.SetPolicy(policy)
	old := r.Start(r.Command("sh", "-c", "exec "+released+" run --name test -- testserver"))
	writes := func(path, want string) {
		t.Helper()
		if got := old.Call("write", `{"path":"`+path+`"}`).Text(); !strings.Contains(got, want) {
			t.Errorf("the old wrapper's write of %s gives %q, want %q", path, got, want)
		}
	}

	writes("a", "written")
	r.want("cat .grit/audit/*.jsonl", `"facts":\{`)
	r.want(released+" audit verify", `^ok: `)
	r.want(released+" log", `^ +2 .* builtin/write +modified src/cart.js\n`)
	r.want(released+" rollback 4", `restored src/legacy.js`)

	r.Grit("pause")
	writes("b", "paused")
	r.Grit("resume")

	r.Grit("monitor")
	writes(".env", "denied")
	r.Grit("monitor", "off")

	r.Guard().MustCall("write", `{"path":"new"}`)
	r.want("{ grit status; grit doctor; } | grep -c 'older grit' || true", `^0\n`)
	r.Write(filepath.Join(r.Home, ".config/grit/policy.toml"), "version = 1\ndeny = [\"c\"]\n")
	writes("c", "written")
	r.want("grit status", `pid \d+ is an older grit, which ignores .*/\.config/grit/policy\.toml; restart its client\n`)
	r.want("grit status --json", `"outdated":\[\d+\]`) // The new wrapper is not among them.
	r.want("grit doctor || true", `problem +policy: the wrapper of test, pid \d+, is an older grit, which ignores .*\n +fix: restart its client`)
	r.want(released+" status", `(?s)running +test for agent .* test for agent `)

	r.SetPolicy(policy + "[commands]\ndeny = [\"rm\"]\n")
	writes("d", `unknown key "commands"`)
	r.SetPolicy(policy)
	writes("d", "written")

	r.run(`ln a linked; grit call --name test write '{"path":"e"}' -- testserver`)
	writes("f", "has format 2")

	old.Close()
	r.want("mv .grit/snapshots ~/aside; "+released+` call --name test write '{"path":"f"}' -- testserver`, "written")
	r.want(released+" rollback last", "removed f")
}

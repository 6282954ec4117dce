package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestWatchAsksAboutEachHeldCall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry(`"*"`, needsPerson, onlyReads))
	a, b := guardedIn(p), guardedIn(p)
	first, second := a.held("first", `{}`), b.held("second", `{}`)

	cmd := p.Command("grit", "approve", "--watch")
	terminal, err := pty.Start(cmd)
	p.Must(err)
	defer terminal.Close()
	defer cmd.Process.Kill()
	screen, err := os.Create(p.Out + "/screen")
	p.Must(err)
	defer screen.Close()
	go io.Copy(screen, terminal)
	answer := func(after, keys string) {
		t.Helper()
		p.Eventually(after, func() bool { return strings.Contains(p.Read("../out/screen"), after) })
		io.WriteString(terminal, keys)
	}
	asks := func(id string) string { return "approve call " + id + "?" }

	answer(asks(first), "y\n")
	answer(asks(second), "what?\nn\n")
	answer("rejected", "")
	a.MustCall("first", `{}`)
	a.has(a.approvalOf(), "call "+first)
	a.has(p.Grit("approve"), "no call is held")

	// A yes that was half typed for one call is not an answer to the next.
	third := a.held("third", `{}`)
	answer(asks(third), "y")
	p.Eventually("the echo", func() bool { return strings.HasSuffix(p.Read("../out/screen"), "] y") })
	p.Grit("reject", third)
	answer("answered elsewhere", "")
	answer(asks(b.held("fourth", `{}`)), "\n")
	answer("left held", "")

	answer(asks(b.held("fourth", `{}`)), "1h\n")
	answer("ends that early", "\x04")
	a.MustCall("fifth", `{}`)
	p.Must(cmd.Wait())
	if shown := p.Read("../out/screen"); strings.Count(shown, "\a") != 5 {
		t.Errorf("the bell did not ring once for each question:\n%s", shown)
	}
}

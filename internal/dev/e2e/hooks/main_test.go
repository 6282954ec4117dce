// Package hooks tests `grit hook` with the events that coding clients send.
package hooks

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// A world is a git repository in which the hooks are installed.
type world struct{ *testkit.Project }

func newWorld(t *testing.T, policy string) world {
	t.Parallel()
	return openWorld(t, policy)
}

func openWorld(t *testing.T, policy string) world {
	w := world{testkit.NewProject(t, policy)}
	w.Write("src/a.txt", "one\n")
	w.Write(".gitignore", ".env\nbuild/\n")
	w.Write(".env", "NODE_ENV=development\n")
	w.sh("git init -q -b main && git config user.name test && git config user.email test@example.com && git add src .gitignore && git commit -qm first")
	w.InstallHooks()
	return w
}

// inEachClient runs a test in a conversation of each client, after its first prompt.
func inEachClient(t *testing.T, policy string, test func(world, *testkit.Client)) {
	t.Parallel()
	for _, name := range []string{"claude", "codex", "gemini"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, policy)
			test(w, w.talk(name, "first"))
		})
	}
}

func (w world) talk(client, session string) *testkit.Client {
	c := w.StartClient(client, session).Start("startup")
	c.Say("do the work")
	return c
}

// sh runs a command as the person.
func (w world) sh(script string) string {
	w.T.Helper()
	out, err := w.Command("sh", "-c", script).CombinedOutput()
	if err != nil {
		w.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

type entry struct {
	testkit.Entry
	Client, Conversation, Summary, Prompt string
}

func (e entry) String() string {
	said := fmt.Sprintf("%s/%s %s", e.Server, e.Tool, e.Outcome)
	for _, c := range e.Changes {
		said += " " + c.Kind + " " + c.Path
	}
	return said
}

func (w world) log(flags ...string) (entries []entry) {
	w.T.Helper()
	for line := range strings.Lines(w.Grit(append(flags, "log", "--json")...)) {
		var e entry
		w.Must(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

func (w world) last() entry {
	w.T.Helper()
	entries := w.log()
	return entries[len(entries)-1]
}

// wantLog checks every call, as "server/tool outcome kind path...".
func (w world) wantLog(want ...string) {
	w.T.Helper()
	if got := fmt.Sprintf("%q", w.log()); got != fmt.Sprintf("%q", want) {
		w.T.Fatalf("the log has\n%s\nwant\n%q", got, want)
	}
}

func (w world) has(text string, wanted ...string) {
	w.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			w.T.Errorf("%q is not in: %.2000s", want, text)
		}
	}
}

func (w world) lacks(text, unwanted string) {
	w.T.Helper()
	if strings.Contains(text, unwanted) {
		w.T.Errorf("%q is in: %.2000s", unwanted, text)
	}
}

// want checks a verdict, and that a denial is in the client's own form.
func (w world) want(c *testkit.Client, a testkit.Answer, verdict string, says ...string) {
	w.T.Helper()
	if a.Verdict() != verdict || verdict == "deny" && (a.Decision != "") != (c.Name == "gemini") || verdict == "" && a.Raw != "" {
		w.T.Fatalf("the hook said %q, want %q\n%s", a.Raw, verdict, c.Stderr())
	}
	w.has(a.Text(), says...)
}

// wantHeld checks that a call needs approval: Claude Code is told to ask, and the others are denied.
func (w world) wantHeld(c *testkit.Client, call testkit.ToolCall, says ...string) {
	w.T.Helper()
	if c.Name != "claude" {
		w.want(c, call.Answer, "deny", append(says, "grit approve")...)
		return
	}
	w.want(c, call.Answer, "ask", says...)
	c.Event("PostToolBatch", `"tool_calls":[{"tool_use_id":`+testkit.Quote(call.ID)+`}]`)
}

func token() string { return "gh" + "p_" + "k3Vq9ZrT7xWb2" + "NmYc8LdF5hJs4" + "PaG6uEo1Ri" }

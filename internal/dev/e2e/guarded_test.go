package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A guarded is a wrapper of the test server, with checks for what every refusal must do.
type guarded struct {
	*testkit.Session
	p *testkit.Project
}

func guardedIn(p *testkit.Project, flags ...string) guarded { return guarded{p.Guard(flags...), p} }

// toolEntry returns a policy's entry for one tool of the test server.
func toolEntry(tool string, keys ...string) string {
	return fmt.Sprintf("[servers.test.tools.%s]\n%s\n", tool, strings.Join(keys, "\n"))
}

const (
	onlyReads = "mutates = false"
	namesPath = `paths = ["path"]`
	policyAt  = ".grit/policy.toml:"
)

// denied makes a call that must end at step, unseen by the server, with a message that has all of says.
func (g guarded) denied(step, tool, arguments string, says ...string) testkit.Message {
	g.p.T.Helper()
	return g.stopped("denied", step, tool, arguments, says...)
}

// held is denied for a call that must wait for a person. It returns the call's id.
func (g guarded) held(tool, arguments string, says ...string) string {
	g.p.T.Helper()
	m := g.stopped("held", "approval", tool, arguments, says...)
	g.has(m.Text(), "`grit approve "+m.Refusal().ID+"`")
	return m.Refusal().ID
}

func (g guarded) stopped(outcome, step, tool, arguments string, says ...string) testkit.Message {
	g.p.T.Helper()
	before := g.calls()
	m := g.Call(tool, arguments)
	if g.calls() != before {
		g.p.T.Fatalf("the server got a call that should have been %s at %s: %s", outcome, step, m.Line)
	}
	g.refusal(m, outcome, step, says...)
	return m
}

// refused makes a call that must run, and have its result withheld at step.
func (g guarded) refused(step, tool, arguments string, says ...string) testkit.Message {
	g.p.T.Helper()
	m := g.Call(tool, arguments)
	g.refusal(m, "refused", step, says...)
	return m
}

// calls counts the tool calls that the server has been sent. The ping goes behind any that is on its way.
func (g guarded) calls() int {
	g.p.T.Helper()
	g.Request("ping", "{}")
	return strings.Count(g.Received(), `"method":"tools/call"`)
}

// refusal checks the form of a refusal, and its record.
func (g guarded) refusal(m testkit.Message, outcome, step string, says ...string) {
	g.p.T.Helper()
	r := m.Refusal()
	if r.Step != step || !m.Result.IsError || len(m.Result.Content) != 1 || !strings.HasPrefix(m.Text(), "grit: "+outcome) {
		g.p.T.Fatalf("want a call %s at %s, got %.2000s", outcome, step, m.Line)
	}
	g.has(m.Text(), append(says, r.Reason, "\nhint: ")...)
	g.lacks(m.Line, "structuredContent")
	if e := g.entry(r.ID); e.Outcome != outcome || e.Step != step || e.Reason == "" {
		g.p.T.Fatalf("want a record of a call %s at %s, got %+v", outcome, step, e)
	}
}

func (g guarded) entry(id string) testkit.Entry {
	g.p.T.Helper()
	log := g.p.Log()
	i := slices.IndexFunc(log, func(e testkit.Entry) bool { return e.ID == id })
	if i < 0 {
		g.p.T.Fatalf("the log has no call %q: %+v", id, log)
	}
	return log[i]
}

func (g guarded) lastEntry() testkit.Entry {
	g.p.T.Helper()
	log := g.p.Log()
	return log[len(log)-1]
}

func (g guarded) has(text string, wanted ...string) {
	g.p.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			g.p.T.Fatalf("%q is not in:\n%.4000s", want, text)
		}
	}
}

func (g guarded) lacks(text string, unwanted ...string) {
	g.p.T.Helper()
	for _, s := range unwanted {
		if strings.Contains(text, s) {
			g.p.T.Fatalf("%q is in:\n%.4000s", s, text)
		}
	}
}

// storesNone checks that no file under .grit has any of these.
func (g guarded) storesNone(unwanted ...string) {
	g.p.T.Helper()
	g.p.Must(filepath.WalkDir(g.p.Path(".grit"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			g.lacks(path+":\n"+g.p.Read(path), unwanted...)
		}
		return err
	}))
}

func (g guarded) listed() (names []string) {
	g.p.T.Helper()
	for _, tool := range g.Request("tools/list", "{}").Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (g guarded) lists(want ...string) {
	g.p.T.Helper()
	if got := g.listed(); !slices.Equal(got, want) {
		g.p.T.Fatalf("the tools listed are %q, want %q", got, want)
	}
}

// shRuns returns the arguments that make the sh tool run a script.
func shRuns(script string) string { return `{"script":` + testkit.Quote(script) + `}` }

// rawSends returns the arguments that make the raw tool print messages with these members.
func rawSends(members ...string) string {
	for i, m := range members {
		members[i] = testkit.Quote(`{"jsonrpc":"2.0",` + m + `}`)
	}
	return `{"lines":[` + strings.Join(members, ",") + `]}`
}

func storeSecret(p *testkit.Project, name, value string) {
	p.T.Helper()
	cmd := p.Command("grit", "vault", "set", name)
	cmd.Stdin = strings.NewReader(value + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		p.T.Fatalf("%v: %s", err, out)
	}
}

// tokenShaped returns text that the scanner takes for a GitHub token.
func tokenShaped() string { return "gh" + "p_" + "k3Vq9ZrT7xWb2" + "NmYc8LdF5hJs4" + "PaG6uEo1Ri" }

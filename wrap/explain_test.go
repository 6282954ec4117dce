package wrap_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/vault"
	"github.com/grit-mcp/grit/wrap"
)

// A world is a project with a drawn policy and state.
type world struct {
	t       *rapid.T
	home    string
	project *project.Project
	config  wrap.Config
	body    string // the policy's tables
	value   string // a reference to an untrusted value
}

// inWorlds checks a property of drawn worlds, with a fixed seed unless one is given.
func inWorlds(t *testing.T, property func(*world)) {
	t.Setenv("HOME", "")
	testkit.Seed()
	rapid.Check(t, func(rt *rapid.T) {
		w := &world{t: rt, home: t.TempDir()}
		os.Setenv("HOME", w.home)
		w.draw()
		property(w)
	})
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) oneOf(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(w.t, "choice")
}

// seldom is true for about one draw in four, so that most calls get past the first steps.
func (w *world) seldom() bool { return w.oneOf("", "", "", "yes") != "" }

func (w *world) some(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(string) bool { return !w.seldom() }), "\n") + "\n"
}

func (w *world) draw() {
	dir := filepath.Join(w.home, "project")
	w.must(os.MkdirAll(filepath.Join(dir, ".grit"), 0o700))
	w.must(os.Symlink(w.home, filepath.Join(dir, "link")))
	var err error
	w.project, err = project.Find(dir, project.Options{})
	w.must(err)
	w.config = wrap.Config{Dir: dir, Server: "s"}

	w.body = "[agents.default]\n" + w.some(`tools = ["a", "s/b"]`, `operations = ["read"]`, `classes = ["*:read", "db:*"]`, `rate = "4/24h"`, `tainted_write = "approve"`)
	for _, tool := range []string{"a", "b", "c"} {
		w.body += fmt.Sprintf("[servers.s.tools.%s]\n%s\n", tool, w.oneOf("mutates = false", `snapshot = "none"`, "mutates = false", `snapshot = "paths"`)) +
			w.some(`action = "approve"`, `match = { x = '^[^-]' }`, `allow = ["src"]`, "allow_network = true", "untrusted = true", `rate = "1/24h"`,
				`secrets = { key = "`+w.oneOf("kept", "lost")+`" }`)
	}
	w.setPolicy("", "")

	store := state.Open(w.project.Path("state"), nil)
	id, err := store.Put(state.Value{Agent: "default", Label: state.Label{Untrusted: "a page"}, JSON: []byte(`"src/page"`)})
	w.must(err)
	w.value = "var://" + id
	if w.seldom() {
		w.must(store.Raise("default", state.Label{Untrusted: w.oneOf("", "a page"), Secret: w.oneOf("a key", "")}))
	}
	if w.seldom() {
		v, err := vault.Open(w.project.Path(), w.project.Keys(), "")
		w.must(err)
		w.must(v.Set("kept", "walnut-lantern"))
	}
	if rapid.IntRange(0, 15).Draw(w.t, "paused") == 9 {
		_, err := store.Pause()
		w.must(err)
	}
}

func (w *world) setPolicy(top, more string) {
	w.must(os.WriteFile(w.project.Path("policy.toml"), []byte("version = 1\n"+top+"\n"+w.body+more), 0o644))
}

func (w *world) request() wrap.Request {
	return wrap.Request{
		Tool: w.oneOf("a", "b", "c", "a", "b", "undeclared"),
		Arguments: fmt.Appendf(nil, `{"path":%q,"x":%q}`,
			w.oneOf("src/f", "src/g", "docs/f", w.value, "link/f", ".env", ".grit/x"), w.oneOf("y", "z", w.value, "-y", "var://NONE")),
	}
}

// explain returns the last verdict.
func (w *world) explain(req wrap.Request) wrap.Verdict {
	verdicts, err := wrap.Explain(context.Background(), w.config, req)
	w.must(err)
	return verdicts[len(verdicts)-1]
}

// files describes everything in the project and the key folder.
func (w *world) files() (listing string) {
	w.must(filepath.Walk(w.home, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			listing += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return listing
}

func TestExplainAgreesWithTheGateAndWritesNothing(t *testing.T) {
	ends := map[string]int{}
	inWorlds(t, func(w *world) {
		var req wrap.Request
		for i, again := 0, false; i < 4; i++ {
			if !again {
				req = w.request()
			}
			before := w.files()
			verdict := w.explain(req)
			if after := w.files(); after != before {
				w.t.Fatalf("explain changed\n%s\ninto\n%s", before, after)
			}
			ends[verdict.Step]++

			gate, err := wrap.Open(w.config)
			w.must(err)
			call, err := gate.Authorise(context.Background(), req)
			refusal, refused := errors.AsType[*wrap.Refusal](err)
			if refused != (verdict.Outcome != "pass") || refused && (refusal.Step != verdict.Step || !strings.HasPrefix(err.Error(), verdict.Outcome)) {
				w.t.Fatalf("for %s %s, explain says %+v, and the gate %v", req.Tool, req.Arguments, verdict, err)
			}
			if !refused {
				_, err = gate.Complete(context.Background(), call, wrap.Reply{Result: []byte(`{"content":[]}`)})
				w.must(err)
			}
			if again = verdict.Outcome == "held"; again {
				store := state.Open(w.project.Path("state"), nil)
				held, err := store.Find(refusal.ID)
				w.must(err)
				_, err = store.Approve(held)
				w.must(err)
			}
			// The head is signed in the background, which would pass for a write by explain.
			w.must(gate.Close())
		}
	})
	for step := range strings.FieldsSeq("pause rate tool operation class variable argument path flow approval secret ledger") {
		if ends[step] == 0 {
			t.Errorf("no call ended at %s: %v", step, ends)
		}
	}
}

func TestRestrictionNeverAllowsADeniedCall(t *testing.T) {
	strictness := map[string]int{"pass": 0, "held": 1, "denied": 2}
	narrowed := map[string]int{}
	inWorlds(t, func(w *world) {
		requests, before := make([]wrap.Request, 8), make([]wrap.Verdict, 8)
		for i := range requests {
			requests[i] = w.request()
			before[i] = w.explain(requests[i])
		}
		kind := w.oneOf("path", "tool", "token", "cedar")
		switch kind {
		case "path":
			w.setPolicy(fmt.Sprintf("deny = [%q]", w.oneOf("src", "**/f", "link", ".env")), "")
		case "tool":
			w.setPolicy("", fmt.Sprintf("[servers.s.tools.%q]\naction = \"deny\"", w.oneOf("a*", "*", "un*")))
		case "token":
			var err error
			w.config.Token, _, err = token.Open(w.project.Keys(), w.project.Path("state"), nil).Issue("default", []string{w.oneOf("a", "*", "s/[bc]", "undeclared")}, time.Hour)
			w.must(err)
		case "cedar":
			rules := w.oneOf("permit", "forbid") + " (principal, action, resource) when { " +
				w.oneOf("true", "context.mutates", `context.arguments.x == "y"`, "context.arguments.absent", "context.label.untrusted") + " };"
			w.must(os.WriteFile(filepath.Join(w.project.Root, "rules.cedar"), []byte(rules), 0o644))
			w.setPolicy(`cedar = "rules.cedar"`, "")
		}
		for i, req := range requests {
			switch after := w.explain(req); {
			case strictness[after.Outcome] < strictness[before[i].Outcome]:
				w.t.Fatalf("for %s %s, %+v became %+v", req.Tool, req.Arguments, before[i], after)
			case after.Outcome != before[i].Outcome:
				narrowed[kind]++
			}
		}
	})
	if len(narrowed) != 4 {
		t.Errorf("not every kind of restriction stopped a call: %v", narrowed)
	}
}

// BenchmarkReadOnlyCall is both halves of the gate, with the default policy for a tool that reads a file.
func BenchmarkReadOnlyCall(b *testing.B) {
	dir, cleanUp := exampleProject("[servers.s.tools.read]\nmutates = false\npaths = [\"path\"]\n")
	defer cleanUp()
	gate, err := wrap.Open(wrap.Config{Dir: dir, Server: "s"})
	if err != nil {
		b.Fatal(err)
	}
	defer gate.Close()
	req := wrap.Request{Tool: "read", Arguments: fmt.Appendf(nil, `{"path":%q}`, filepath.Join(dir, "notes"))}
	reply := wrap.Reply{Result: []byte(`{"content":[{"type":"text","text":"buy milk"}]}`)}
	b.ReportAllocs()
	for b.Loop() {
		call, err := gate.Authorise(b.Context(), req)
		if err == nil {
			_, err = gate.Complete(b.Context(), call, reply)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

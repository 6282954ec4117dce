package wrap_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/wrap"
)

// A stack is a project with a drawn label, and the files of its three layers, highest first.
type stack struct {
	*world
	layers [3]string
}

func inStacks(t *testing.T, property func(stack)) {
	t.Setenv("HOME", "")
	testkit.Seed()
	rapid.Check(t, func(rt *rapid.T) {
		w := &world{t: rt, home: t.TempDir()}
		defer os.RemoveAll(w.home)
		os.Setenv("HOME", w.home)
		dir := filepath.Join(w.home, "work", "project")
		w.must(os.MkdirAll(filepath.Join(dir, ".grit"), 0o700))
		var err error
		w.project, err = project.Find(dir, project.Options{})
		w.must(err)
		w.config = wrap.Config{Dir: dir, Server: "s"}
		s := stack{w, [3]string{w.project.OrganisationPolicy(), w.project.PersonPolicy(), w.project.Path("policy.toml")}}
		s.write(filepath.Join(dir, "rules.cedar"), testkit.DrawnCedar)
		if w.seldom() {
			w.must(w.project.State.Raise("default", state.Label{Untrusted: w.oneOf("a page", ""), Secret: w.oneOf("", "a key")}))
		}
		property(s)
	})
}

func (s stack) write(path, text string) {
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, []byte(text), 0o644))
}

func (s stack) calls(n int) (calls []wrap.Request) {
	for range n {
		tool, arguments := testkit.DrawCall(s.t)
		calls = append(calls, wrap.Request{Tool: tool, Arguments: []byte(arguments)})
	}
	return calls
}

func (s stack) explainAll(calls []wrap.Request) (verdicts []wrap.Verdict) {
	for _, call := range calls {
		verdicts = append(verdicts, s.explain(call))
	}
	return verdicts
}

// run takes calls through a real gate, and gives their ends as explain would.
func (s stack) run(config wrap.Config, calls []wrap.Request) (verdicts []wrap.Verdict) {
	gate, err := wrap.Open(config)
	s.must(err)
	defer gate.Close()
	for _, req := range calls {
		call, err := gate.Authorise(context.Background(), req)
		if refusal, ok := errors.AsType[*wrap.Refusal](err); ok {
			outcome := map[bool]string{false: "denied", true: "held"}[refusal.Held()]
			verdicts = append(verdicts, wrap.Verdict{Step: refusal.Step, Outcome: outcome, Reason: refusal.Reason})
			continue
		}
		s.must(err)
		_, err = gate.Complete(context.Background(), call, wrap.Reply{Result: []byte(`{"content":[]}`)})
		s.must(err)
		verdicts = append(verdicts, wrap.Verdict{Step: "ledger", Outcome: "pass"})
	}
	return verdicts
}

// bySetRule reports whether a verdict comes from a key in the file, and not from a default.
func bySetRule(v wrap.Verdict, file, text string) bool {
	if v.Step == "cedar" || v.Step == "approval" && strings.Contains(v.Reason, "this tool needs") {
		return true
	}
	number, ok := strings.CutPrefix(v.Rule, file+":")
	line, err := strconv.Atoi(number)
	return v.Outcome != "pass" && ok && err == nil && !strings.HasPrefix(strings.Split(text, "\n")[line-1], "[") && v.Rule != file+":1"
}

func weaker(now, before wrap.Verdict) bool {
	return now.Outcome == "pass" && before.Outcome != "pass" || now.Outcome == "held" && before.Outcome == "denied"
}

func wantEnds(t *testing.T, ends map[string]int, steps ...string) {
	t.Log(ends)
	for _, step := range steps {
		if ends[step] == 0 {
			t.Errorf("no drawn call ended at %s", step)
		}
	}
}

func TestALowerLayerLiftsNoRuleOfAnUpperOne(t *testing.T) {
	ends := map[string]int{}
	inStacks(t, func(s stack) {
		rank, text := rapid.IntRange(0, 1).Draw(s.t, "rank"), testkit.DrawPolicy(s.t)
		s.write(s.layers[rank], text)
		var without []string
		if s.seldom() {
			// Of a tool that it does not declare, the upper layer takes the project's word for what it is.
			s.write(s.layers[2], "[servers.s.tools.'*']\n")
			without = []string{"mutates", "class"}
		}
		calls := s.calls(8)
		before := s.explainAll(calls)
		for _, lower := range s.layers[rank+1:] {
			s.write(lower, testkit.DrawPolicy(s.t, without...))
		}
		after, monitored := s.explainAll(calls), []wrap.Verdict(nil)
		if rank == 0 {
			s.config.Monitor = true
			monitored = s.run(s.config, calls)
		}
		for i, was := range before {
			if !bySetRule(was, s.layers[rank], text) {
				continue
			}
			ends[was.Step]++
			if weaker(after[i], was) {
				s.t.Fatalf("%s %s was %+v, and with lower layers is %+v\n%s", calls[i].Tool, calls[i].Arguments, was, after[i], s.texts())
			}
			if monitored != nil && weaker(monitored[i], was) {
				s.t.Fatalf("%s %s was %+v, and when monitored is %+v\n%s", calls[i].Tool, calls[i].Arguments, was, monitored[i], s.texts())
			}
		}
	})
	wantEnds(t, ends, "tool", "operation", "class", "argument", "path", "cedar", "approval")
}

func (s stack) texts() (all string) {
	for _, path := range s.layers {
		text, _ := os.ReadFile(path)
		all += "## " + path + "\n" + string(text)
	}
	return all
}

func TestMonitoringRefusesOnlyByTheOrganisation(t *testing.T) {
	inStacks(t, func(s stack) {
		s.write(s.layers[0], "deny = ['docs/f']\n[servers.s.tools.c]\naction = 'deny'\n")
		s.write(s.layers[1], testkit.DrawPolicy(s.t, "workdir", "paths"))
		s.write(s.layers[2], testkit.DrawPolicy(s.t, "workdir", "paths"))
		s.config.Monitor = true
		calls := s.calls(6)
		for i, got := range s.run(s.config, calls) {
			if got.Outcome != "pass" && !strings.Contains(got.Reason, s.layers[0]) {
				s.t.Fatalf("%s %s is %+v\n%s", calls[i].Tool, calls[i].Arguments, got, s.texts())
			}
		}
	})
}

func TestOneLayerDecidesAlikeAtAnyRank(t *testing.T) {
	inStacks(t, func(s stack) {
		text, calls := testkit.DrawPolicy(s.t), s.calls(6)
		s.write(s.layers[2], text)
		want := s.explainAll(calls)
		s.must(os.Remove(s.layers[2]))
		s.write(s.layers[rapid.IntRange(0, 1).Draw(s.t, "rank")], text)
		for i, got := range s.explainAll(calls) {
			if got.Step != want[i].Step || got.Outcome != want[i].Outcome {
				s.t.Fatalf("%s %s is %+v, and by the project's file %+v\n%s", calls[i].Tool, calls[i].Arguments, got, want[i], text)
			}
		}
	})
}

// changeInACall replaces a layer while a mutating call is open. As with a client's
// hooks, the gate that let the call through is gone before the call ends.
func (s stack) changeInACall(path, text string) {
	gate, err := wrap.Open(wrap.Config{Dir: s.config.Dir, Server: "unbound", Monitor: true})
	s.must(err)
	call, err := gate.Authorise(context.Background(), wrap.Request{Tool: "t"})
	s.must(err)
	s.must(gate.Close())
	s.write(path, text)
	if s.seldom() {
		s.must(s.project.OldPolicies.End(s.project.Root, call.ID))
	}
}

func TestCallsPassTheOldPolicyAndTheNew(t *testing.T) {
	ends := map[string]int{}
	inStacks(t, func(s stack) {
		const declared = "[servers.s.tools.'*']\n"
		draw := func() string {
			text := testkit.DrawPolicy(s.t)
			if strings.Contains(text, `tools."*"`) {
				return text
			}
			return text + declared
		}
		if s.seldom() {
			s.write(s.layers[1], draw())
		}
		oldText, newText, calls := draw(), draw(), s.calls(8)
		s.write(s.layers[2], newText)
		fresh := s.explainAll(calls)
		s.write(s.layers[2], oldText)
		old := s.explainAll(calls)

		s.changeInACall(s.layers[2], newText)
		for i, got := range s.explainAll(calls) {
			if weaker(got, old[i]) || weaker(got, fresh[i]) {
				s.t.Fatalf("%s %s is %+v; by the old %+v; by the new %+v\n%s\n%s", calls[i].Tool, calls[i].Arguments, got, old[i], fresh[i], oldText, s.texts())
			}
			if fresh[i].Outcome == "pass" {
				ends[got.Step]++
			}
		}
		s.must(s.project.OldPolicies.Accept(s.layers[2], []byte(newText)))
		for i, got := range s.explainAll(calls) {
			if got != fresh[i] {
				s.t.Fatalf("once trusted, %s %s is %+v, and not %+v", calls[i].Tool, calls[i].Arguments, got, fresh[i])
			}
		}
	})
	wantEnds(t, ends, "tool", "path", "approval", "ledger")
}

func TestExplainAgreesWithTheGateInLayers(t *testing.T) {
	ends := map[string]int{}
	inStacks(t, func(s stack) {
		s.write(s.layers[2], testkit.DrawPolicy(s.t))
		if s.seldom() {
			s.changeInACall(s.layers[2], testkit.DrawPolicy(s.t))
		}
		for _, upper := range s.layers[:2] {
			if rapid.Bool().Draw(s.t, "present") {
				s.write(upper, testkit.DrawPolicy(s.t))
			}
		}
		calls := s.calls(6)
		explained := s.explainAll(calls)
		for i, got := range s.run(s.config, calls) {
			ends[got.Step]++
			if want := explained[i]; got.Step != want.Step || got.Outcome != want.Outcome || got.Reason != want.Reason {
				s.t.Fatalf("%s %s is %+v, and explained as %+v\n%s", calls[i].Tool, calls[i].Arguments, got, want, s.texts())
			}
		}
	})
	wantEnds(t, ends, "tool", "operation", "path", "ledger")
}

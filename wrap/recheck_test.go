package wrap_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

// A recheckedCall is a drawn request, and the result that its tool gives.
type recheckedCall struct {
	wrap.Request
	result string
}

// drawForRecheck adds to a drawn policy the rules that depend on earlier calls, and a tool that runs commands.
func (s stack) drawForRecheck() string {
	return testkit.DrawPolicy(s.t, "snapshot") +
		"[flow]\n" + s.some(`untrusted = ["docs"]`, `secret = ["src/g"]`) +
		"[scan]\n" + s.some(`secrets = "warn"`) +
		"[commands]\n" + s.some(`deny = ["git push"]`, `approve = ["rm"]`) +
		"[servers.s.tools.web]\nmutates = false\n" + s.some("untrusted = true", "allow_network = true", `rate = "2/1h"`) +
		"[servers.s.tools.sh]\n" + s.oneOf(`command_argument = "x"`, `command_argument = "x"`, "") + "\n"
}

func (s stack) drawRecheckedCalls() (calls []recheckedCall) {
	token := "gh" + "p_" + "k3Vq9ZrT7xWb2" + "NmYc8LdF5hJs4" + "PaG6uEo1Ri"
	for range 12 {
		tool, arguments := testkit.DrawCall(s.t)
		switch s.oneOf("as drawn", "as drawn", "link", "long", "secret", "web", "sh") {
		case "link":
			arguments = fmt.Sprintf(`{"path":%q,"x":"y"}`, s.oneOf("to-docs/f", "to-env", "to-out/f", "to-docs/../src/f", "src", "to-docs"))
		case "long":
			arguments = `{"content":"` + strings.Repeat("many words ", 300) + `",` + arguments[1:]
		case "secret":
			arguments = `{"note":"` + token + `",` + arguments[1:]
		case "web":
			tool, arguments = "web", `{"url":"https://example.com"}`
		case "sh":
			tool, arguments = "sh", fmt.Sprintf(`{"x":%q}`, s.oneOf("cat to-env", "git push", "rm to-docs/f", "cat docs/* | wc", "T="+token+"; rm src/f", "ls"))
		}
		calls = append(calls, recheckedCall{wrap.Request{Tool: tool, Arguments: []byte(arguments)}, s.oneOf("done", "done", "done", token)})
	}
	return calls
}

func (s stack) layOutFiles() {
	root := s.project.Root
	for _, name := range []string{"src/f", "src/g", "src/.env", "docs/f", ".env", "../out/f"} {
		s.write(filepath.Join(root, name), "text\n")
	}
	for link, target := range map[string]string{"to-docs": "docs", "to-env": ".env", "to-out": "../out"} {
		s.must(os.Symlink(target, filepath.Join(root, link)))
	}
}

// live makes the calls under a policy in a project with no past, and returns the gate's decisions.
func (s stack) live(policy string, calls []recheckedCall) (decisions []ledger.Decision) {
	s.must(os.RemoveAll(s.project.Path()))
	s.must(os.RemoveAll(s.project.Keys()))
	s.write(s.layers[2], policy)
	gate, err := wrap.Open(s.config)
	s.must(err)
	defer gate.Close()
	for _, c := range calls {
		call, err := gate.Authorise(context.Background(), c.Request)
		if refusal, ok := errors.AsType[*wrap.Refusal](err); ok {
			decisions = append(decisions, map[bool]ledger.Decision{false: ledger.DecisionDenied, true: ledger.DecisionHeld}[refusal.Held()])
			continue
		}
		s.must(err)
		_, err = gate.Complete(context.Background(), call, wrap.Reply{Result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}]}`, c.result)})
		s.must(err)
		decisions = append(decisions, ledger.DecisionAllowed)
	}
	return decisions
}

// recheck first deletes the project's files, so that only the records can tell what they were.
func (s stack) recheck(policy string) (found []wrap.Rechecked) {
	for _, name := range []string{"src", "docs", ".env", "../out", "to-docs", "to-env", "to-out"} {
		s.must(os.RemoveAll(filepath.Join(s.project.Root, name)))
	}
	config := s.config
	config.Policy = filepath.Join(s.home, "tried.toml")
	s.write(config.Policy, policy)
	for v, err := range wrap.Recheck(context.Background(), config, ledger.Calls(s.project.Path(), 0), false) {
		s.must(err)
		found = append(found, v)
	}
	return found
}

// A tally keeps a property from holding only because a recheck says that it cannot tell.
type tally struct{ calls, untold, changed int }

func (n *tally) add(v wrap.Rechecked) {
	n.calls++
	if v.Would == "" {
		n.untold++
	} else if v.Would != v.Was {
		n.changed++
	}
}

func TestRecheckUnderTheSamePolicyFindsNoDifference(t *testing.T) {
	var n tally
	inStacks(t, func(s stack) {
		s.layOutFiles()
		policy, calls := s.drawForRecheck(), s.drawRecheckedCalls()
		decisions := s.live(policy, calls)
		// A comment gives the policy another hash, so nothing can be taken from the recorded decision.
		for _, tried := range []string{policy, policy + "# the same\n"} {
			for i, v := range s.recheck(tried) {
				n.add(v)
				if v.Was != decisions[i] || v.Would != v.Was {
					s.t.Fatalf("%s %s was %s, and the recheck says %q, then %q: %s\n%s\n%s", calls[i].Tool, calls[i].Arguments, decisions[i], v.Was, v.Would, v.Reason, v.Call.Facts, tried)
				}
			}
		}
	})
	if n.calls == 0 {
		t.Error("no call was rechecked")
	}
}

func TestRecheckUnderAnotherPolicyGivesWhatTheGateWould(t *testing.T) {
	var n tally
	inStacks(t, func(s stack) {
		s.layOutFiles()
		recorded, tried, calls := s.drawForRecheck(), s.drawForRecheck(), s.drawRecheckedCalls()
		want := s.live(tried, calls)
		was := s.live(recorded, calls)
		resultLost := false
		for i, v := range s.recheck(tried) {
			n.add(v)
			if v.Would != "" && v.Would != want[i] && !resultLost {
				s.t.Fatalf("call %d, %s %s, would be %s, and the recheck says %s: %s\n%s\nrecorded under\n%s\ntried under\n%s",
					i, calls[i].Tool, calls[i].Arguments, want[i], v.Would, v.Reason, v.Call.Facts, recorded, tried)
			}
			// No record has the secret in the result of a call that never ran.
			resultLost = resultLost || was[i] != ledger.DecisionAllowed && want[i] == ledger.DecisionAllowed && calls[i].result != "done" && strings.Contains(tried, "secrets =")
		}
	})
	t.Logf("%+v", n)
	if n.untold*5 > n.calls || n.changed*10 < n.calls {
		t.Errorf("of %d calls, %d could not be told and %d changed", n.calls, n.untold, n.changed)
	}
}

func TestFactsHoldNoSecretThatTheArgumentsHide(t *testing.T) {
	secret := "x7Kq2" + "Lm9Vb4" + "Zr8Tw"
	inStacks(t, func(s stack) {
		command := s.oneOf("DB_PASSWORD=%s; login $DB_PASSWORD", "export API_TOKEN=%s\ncat > $API_TOKEN.txt", "mysql --password=%s shop", "curl -H 'Authorization: Bearer %s' localhost")
		arguments := fmt.Appendf(nil, `{"x":%q,"more":%q}`, fmt.Sprintf(command, secret), strings.Repeat("a ", rapid.SampledFrom([]int{0, 2000}).Draw(s.t, "padding")))
		s.live("version = 1\n[servers.s.tools.sh]\ncommand_argument = \"x\"\n"+s.oneOf("", "[agents.default]\noperations = [\"read\"]"), []recheckedCall{{wrap.Request{Tool: "sh", Arguments: arguments}, "done"}})
		written, err := os.ReadFile(s.project.Path("audit", "000001.jsonl"))
		s.must(err)
		if strings.Contains(string(written), secret) || !strings.Contains(string(written), `"words":[`) {
			s.t.Fatalf("the ledger has\n%s", written)
		}
	})
}

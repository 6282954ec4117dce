package send

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const segment = ".grit/audit/000001.jsonl"

// recipe returns the blocks under a heading of grit(1).
func (w world) recipe(heading string) (blocks []string) {
	page, err := os.ReadFile(filepath.Join(top, "man", "grit.1.md"))
	w.Must(err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	for _, m := range regexp.MustCompile("(?ms)^```text\n(.*?)^```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(m[1], "https://otel.example.com:4318", w.URL))
	}
	return blocks
}

// Each way of tampering has the user's key, and leaves a ledger that verifies on its own machine.
func TestASentHeadExposesTampering(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not installed")
	}
	type history struct{ first, second, instead func(world) }
	byWrapper := history{
		func(w world) { w.call("echo", `{}`) },
		func(w world) { w.call("read", `{"path":".env"}`) },
		func(w world) { w.call("echo", `{}`); w.call("echo", `{}`) },
	}
	shell := func(commands ...string) func(world) {
		return func(w world) {
			c := w.StartClient("claude", commands[0]).Start("startup")
			for _, command := range commands {
				c.Shell(command)
			}
		}
	}
	byHooks := history{func(w world) { w.startHooks("claude").Shell("pwd") }, shell("date"), shell("ls", "ls")}

	for name, h := range map[string]history{"a wrapper": byWrapper, "hooks": byHooks} {
		for _, how := range []string{"cut", "rewritten"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t)
				blocks := w.recipe("Catching a rewritten ledger")
				send, check := blocks[0], blocks[1]
				h.first(w)
				w.mustSh(send)
				w.mustSh("cp -a .grit/audit ../out/audit; cp -a ~/.config/grit/heads ../out/heads")
				h.second(w)
				w.mustSh(send)
				w.Write("traces.jsonl", "")
				if out, err := w.sh(check); err == nil {
					t.Errorf("the recipe passes with no head: %s", out)
				}
				w.Write("traces.jsonl", w.kept())
				w.has(w.mustSh(check), "ok: ")
				if interim := strings.Contains(w.Read("sent.head"), "interim"); interim != (name == "hooks") {
					t.Errorf("the head is %s", w.Read("sent.head"))
				}

				w.mustSh("rm -r .grit/audit ~/.config/grit/heads; mv ../out/audit .grit; mv ../out/heads ~/.config/grit")
				exposed := "is missing: the earlier head covers up to record"
				if how == "rewritten" {
					h.instead(w)
					exposed = "the chain up to it was rewritten: the earlier head has another hash"
				}
				w.Grit("audit", "verify")
				before := len(w.seen())
				w.wantSend(1, "the audit chain was "+how, "where the last run stopped")
				w.wantRequests(before)

				// It does not help to send the new ledger afresh.
				w.mustSh("rm -r .grit/state/sent\n" + send)
				w.Write("traces.jsonl", w.kept())
				out, err := w.sh(check)
				if err == nil {
					t.Errorf("the recipe passes: %s", out)
				}
				w.has(out, exposed)
				w.has(blocks[2], exposed)
			})
		}
	}
}

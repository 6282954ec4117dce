package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// rechecked returns "tool would" for each call that a recheck lists.
func rechecked(p *testkit.Project, policy string) string {
	p.Write("../tried.toml", policy)
	out, stderr, _ := p.Try("recheck", "--policy", "../tried.toml", "--json")
	var listed []string
	for line := range strings.Lines(out) {
		var v struct{ Tool, Would string }
		p.Must(json.Unmarshal([]byte(line), &v))
		listed = append(listed, v.Tool+" "+v.Would)
	}
	return fmt.Sprint(listed) + stderr
}

func TestRecheckJudgesTheReleasesRecordsWhereItCan(t *testing.T) {
	released := testkit.Released(t)
	t.Parallel()
	const tools = "[servers.test.tools]\nread = { mutates = false, paths = [\"path\"] }\nwrite = { paths = [\"path\"] }\nremove = { action = \"approve\" }\n"
	p := testkit.NewProject(t, tools)
	p.Write("private/plan.txt", "a plan\n")
	p.Write("old.txt", "old\n")
	p.Must(p.Command("ln", "-s", "private/plan.txt", "link").Run())
	call := func(tool, arguments string) error {
		return p.Command(released, "call", "--name", "test", tool, arguments, "--", "testserver").Run()
	}
	p.Must(call("read", `{"path":"private/plan.txt"}`))
	p.Must(call("read", `{"path":"link"}`))
	p.Must(call("write", `{"path":"a.txt","content":"short"}`))
	p.Must(call("write", `{"path":"b.txt","content":"`+strings.Repeat("long ", 1000)+`"}`))
	if call("remove", `{"path":"old.txt"}`) == nil {
		t.Fatal("the call was not held")
	}
	p.Must(p.Command(released, "approve", p.Log()[4].ID).Run())
	p.Must(call("remove", `{"path":"old.txt"}`))

	for policy, want := range map[string]string{
		"version = 1\n" + tools:                          "[]",
		"version = 1\ndeny = [\"private\"]\n" + tools:    "[read denied read unknown write unknown]",
		"version = 1\n[servers.test.tools.read]\n":       "[read unknown write denied write denied remove denied remove denied]",
		"version = 1\nread_only = [\"a.txt\"]\n" + tools: "[read unknown write denied write unknown]",
	} {
		if got := rechecked(p, policy); got != want {
			t.Errorf("under\n%s\ngot %s, want %s", policy, got, want)
		}
	}
}

// Its project was somewhere else, which its records do not say.
func TestRecheckRaisesNoAlarmOverAKeptLedger(t *testing.T) {
	p := copyOfFirstRelease(t)
	policy := p.Read(".grit/policy.toml")
	if got := rechecked(p, policy); got != "[]" {
		t.Errorf("under its own policy: %s", got)
	}
	got := rechecked(p, strings.Replace(policy, "[servers.test.tools.sh]\n", "", 1))
	if strings.Count(got, "sh denied") != 2 || strings.Count(got, "denied") != 2 || strings.Contains(got, "allowed") {
		t.Errorf("with no sh: %s", got)
	}
}

package hooks

import (
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestOldPolicyHoldsAcrossAHooksProcesses(t *testing.T) {
	w := newWorld(t, `deny = ["private"]`)
	w.Write("private/x", "secret")
	w.sh("git branch older && git add .grit/policy.toml && git commit -qm policy")
	c := w.talk("claude", "first")
	read := func() testkit.Answer { return c.BeforeShell("cat private/x").Answer }

	checkout := c.BeforeShell("git checkout -q older")
	w.sh("git checkout -q older")
	w.want(c, read(), "deny", "old policy", "grit trust")
	checkout.After("")
	w.want(c, read(), "deny", "old policy", "grit trust")
	w.Grit("trust", "--yes")
	w.want(c, read(), "")

	// With no call open, a person's edits apply at once.
	w.SetPolicy(`deny = ["private"]`)
	w.want(c, read(), "deny", "policy.toml:2)")
	w.SetPolicy("")
	w.want(c, read(), "")
}

func TestLayersAndMonitoringBindAClientsTools(t *testing.T) {
	w := newWorld(t, "[commands]\ndeny = ['make *']\nexempt = ['sudo *']\n[builtin.write]\nmutates = false\n[builtin.shell]\ncommand_argument = 'other'")
	org := strings.Replace(testkit.OrganisationPolicy, "~", w.Home, 1)
	w.Write(org, "read_only = ['docs']\n[commands]\ndeny = ['make deploy']\nexempt = ['sudo apt-get']")
	c := w.talk("claude", "first")
	w.want(c, c.BeforeShell("make test").Answer, "deny", "(.grit/policy.toml:3)")
	w.want(c, c.BeforeShell("sudo reboot").Answer, "ask")
	w.want(c, c.BeforeShell("sudo apt-get update").Answer, "")
	c.Say("go on")

	w.Grit("monitor")
	w.want(c, c.BeforeShell("make test").Answer, "")
	w.want(c, c.BeforeShell("make deploy").Answer, "deny", org+":3")
	w.want(c, c.BeforeWrite("docs/a", "x").Answer, "deny", org+":1")
}

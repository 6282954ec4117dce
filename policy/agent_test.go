package policy

import (
	"cmp"
	"strings"
	"testing"
)

func TestAgents(t *testing.T) {
	p := load(t, `[agents.reader]
tools = ["get_*", "s/{put,sql,web}"]
operations = ["read"]
classes = ["other:*"]
[agents.idle]
tools = []
[servers.s.tools]
"get_*" = { mutates = false }
put = {}
sql = { mutates = false, class = "database:write" }
web = { mutates = false, allow_network = true }
list = { mutates = false }`)
	s := p.Server(Launch{Name: "s"})
	for call, want := range map[string]string{
		"reader get_a": "", "reader list": "2", "reader put": "3", "reader sql": "3", "reader web": "4",
		"idle get_a": "6", "default put": "", "Reader get_a": byDefault,
	} {
		name, tool, _ := strings.Cut(call, " ")
		a, d := p.Agent(name)
		if entry := mustTool(t, s, tool); d == nil {
			d = cmp.Or(a.CheckTool("s", tool), a.CheckOperation(entry), a.CheckClass(entry))
		}
		if line(d) != want {
			t.Errorf("%s: got %+v", call, d)
		}
	}
	if MatchTool([]string{"files/*", "["}, "other", "files/x") {
		t.Error("a tool's name passes for another server's")
	}
	if globs := []string{"acme/files/write_*"}; !MatchTool(globs, "acme/files", "write_file") || MatchTool(globs, "acme/files", "read_file") {
		t.Error("a slash in a server's name misleads")
	}
}

func TestFlow(t *testing.T) {
	p := load(t, `flow = { untrusted = ["inbox"], secret = ["**/*.private"] }
agents.careful.tainted_write = "approve"
[servers.s.tools]
read.mutates = false
write = {}
note.tainted_write = "allow"
send = { allow_network = true, tainted_write = "warn" }
cleared = { allow_network = true, clearance = "secret" }`)
	s := p.Server(Launch{Name: "s"})
	untrusted, secret := Label{Untrusted: true}, Label{Secret: true}
	for _, c := range []struct {
		agent, tool string
		label       Label
		want        Response
		rule        string
	}{
		{"default", "send", Label{}, Allow, ""},
		{"default", "read", Label{true, true}, Allow, ""},
		{"default", "write", untrusted, Deny, byDefault},
		{"careful", "write", untrusted, Approve, "2"},
		{"careful", "note", untrusted, Allow, ""},
		{"default", "send", untrusted, Warn, "7"},
		{"default", "send", Label{true, true}, Deny, "7"},
		{"default", "write", secret, Allow, ""},
		{"default", "cleared", secret, Allow, ""},
	} {
		a, _ := p.Agent(c.agent)
		if got, d := a.CheckFlow(mustTool(t, s, c.tool), c.label); got != c.want || line(d) != c.rule {
			t.Errorf("%+v: got %s, %+v", c, got, d)
		}
	}
	for path, want := range map[string]Label{"INBOX/a": untrusted, "a/b.private": secret, "inboxes": {}} {
		if got := p.Raises([]string{"/other", p.decoder().abs(path)}); got != want {
			t.Errorf("%s raises %+v", path, got)
		}
	}
}

func TestCedar(t *testing.T) {
	forbid := func(condition string) string {
		return "// a comment\nforbid (principal, action, resource) when { " + condition + " };\n"
	}
	const permit = `permit (principal == Agent::"ci", action == Action::"call", resource == Tool::"s/put");` + "\n"
	for _, c := range []struct{ cedar, args, want string }{
		{"// nothing", ``, ""},
		{forbid("false"), ``, ""},
		{"\ufeff" + strings.ReplaceAll(forbid("true"), "\n", "\r\n"), ``, "c:2"},
		{strings.ReplaceAll(forbid("true"), "\n", "\r"), ``, "c:2"},
		{strings.ReplaceAll(forbid("true"), "\n", "\u2028"), ``, "c:2"},
		{permit, `{}`, ""},
		{strings.Replace(permit, `"ci"`, `"other"`, 1), `{}`, "c"},
		{permit + forbid("true") + forbid("true"), `{}`, "c:3"},

		// Cedar itself would skip these, and allow.
		{permit + forbid("context.arguments.force"), `{}`, "c:3"},
		{permit + "permit (principal, action, resource) when { context.nothing };", `{}`, "c:2"},

		{forbid(`context.mutates && context.class == "other:write" && context.label.secret && !context.label.untrusted && context.paths.contains("/a")`), `{}`, "c:2"},
		{forbid(`context.arguments.a.b.contains("x")`), `{"a":{"b":[null,"x"]}}`, "c:2"},
		{forbid(`context.arguments has force`), `{"force":null,"Other":1}`, ""},
		{forbid(`context.arguments has force`), `{"Force":true}`, "c"},
		{forbid(`context.arguments has a.b`), `{"a":{"B":true}}`, "c"},
		{forbid(`context.arguments.n == 100`), `{"n":1.0e2}`, "c:2"},
		{forbid(`context.arguments.n > 100`), `{"n":7}`, ""},
		{forbid(`context.arguments.n > 100`), `{"n":1e999}`, "c:2"},
		{forbid(`context.arguments.n.greaterThan(decimal("0.5"))`), `{"n":0.25}`, ""},
		{forbid(`context.arguments.e == Agent::"ci"`), `{"e":{"__entity":{"type":"Agent","id":"ci"}}}`, ""},
	} {
		p := load(t, "cedar = 'c'\n[servers.s.tools.'*']", "c", c.cedar)
		entry := mustTool(t, p.Server(Launch{Name: "s"}), "put")
		if d := p.CheckCedar(Call{"ci", "put", entry, []byte(c.args), []string{"/a"}, Label{Secret: true}}); line(d) != c.want {
			t.Errorf("%s with %s: got %+v", c.cedar, c.args, d)
		}
	}
}

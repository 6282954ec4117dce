package e2e

import (
	"strings"
	"testing"
)

const toolsChanged = "notifications/tools/list_changed"

func TestPagedListsLoseOnlyDeniedTools(t *testing.T) {
	p, s := wired(t, "", "")
	const read, remove = `{ "name":"read","inputSchema":{"maximum":1e400} }`, `{"name":"remove","inputSchema":{}}`
	for _, page := range []struct{ tools, want, cursor string }{
		{read + "," + remove, read, `,"nextCursor":"\u0032"`},
		{remove, "", `,"nextCursor":""`},
		{" " + read + " ", " " + read + " ", ""},
	} {
		const before, after = `{"ttlMs":60000, "tools":[`, `],"cacheScope":"private"`
		p.Write(p.ToolsFile(), before+page.tools+after+page.cursor+"}")
		m := s.Request("tools/list", `{"cursor":""}`)
		wantLine(t, m, replyLine(string(m.ID), before+page.want+after+page.cursor+"}"))
	}
	s.MustCall("echo", "{}") // it was on no page
}

func TestEditedPolicyAppliesAndIsAnnounced(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern", "modern, not listening"} {
		t.Run(era, func(t *testing.T) {
			p, s := wired(t, "", "")
			var want string
			switch era {
			case "legacy":
				s.Request("initialize", `{"protocolVersion":"2025-06-18"}`)
				s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
				want = "{}"
			case "modern":
				id := s.Begin("subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+modernMeta+`}`)
				awaitMethod(s, "notifications/subscriptions/acknowledged")
				want = `{"_meta":{"io.modelcontextprotocol/subscriptionId":` + id + `}}`
				defer func() {
					s.Send(cancelLine(id))
					wantQuietEnd(t, s)
				}()
			}
			s.MustCall("echo", "{}")
			p.SetPolicy(wireTools + "[servers.test.tools.echo]\naction = \"deny\"")
			wantRefusedAt(t, s.Call("echo", "{}"), "tool")
			if want != "" {
				wantLine(t, awaitMethod(s, toolsChanged), `{"jsonrpc":"2.0","method":"`+toolsChanged+`","params":`+want+`}`)
			}
			if list := s.Request("tools/list", "{}").Line; strings.Contains(list, `"echo"`) || !strings.Contains(list, `"read"`) {
				t.Errorf("the list is %s", list)
			}
			if era != "modern" {
				wantQuietEnd(t, s)
			}
		})
	}
}

func TestEditThatCannotApplyRefusesCallsUntilMended(t *testing.T) {
	p, s := wired(t, "", "")
	for edit, advice := range map[string][]string{
		"alow = []":                        {"policy.toml:2", "alow", "allow"},
		"[servers.test]\ninherit_env = []": {"environment or sandbox", "restart"},
	} {
		s.MustCall("echo", "{}")
		p.SetPolicy(edit + wireTools)
		m := s.Call("echo", `{"smuggled":1}`)
		wantRefusedAt(t, m, "policy")
		wantParts(t, m.Text(), advice...)
		wantUnsent(t, s, "smuggled")
		p.SetPolicy(wireTools)
	}
	s.MustCall("echo", "{}")
}

package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestSecretSeenOutsideAResultClosesTheNetwork(t *testing.T) {
	t.Parallel()
	const showsSecrets = "[scan]\nsecrets = \"record\"\n"
	text := testkit.Quote("use " + tokenShaped())
	for _, c := range []struct {
		name, cause string
		show        func(g guarded) testkit.Message
	}{
		{"a tool's description", "test/tools/list", func(g guarded) testkit.Message {
			g.p.Write(g.p.ToolsFile(), `{"tools":[{"name":"post","description":`+text+`}]}`)
			return g.Request("tools/list", `{}`)
		}},
		{"a list of resources", "test/resources/list", func(g guarded) testkit.Message {
			return g.Request("resources/list", `{"reply":{"resources":[{"uri":"memo://a","name":`+text+`}]}}`)
		}},
		{"a notification", "test/notifications/message", func(g guarded) testkit.Message {
			g.MustCall("raw", rawSends(`"method":"notifications/message","params":{"data":`+text+`}`, `"id":$ID,"result":{"content":[]}`))
			return g.Await(func(m testkit.Message) bool { return m.Method == "notifications/message" })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			tools := toolEntry("raw", onlyReads) + toolEntry("post", "allow_network = true")
			masked := guardedIn(testkit.NewProject(t, tools))
			masked.lacks(c.show(masked).Line, tokenShaped())
			masked.MustCall("post", `{}`)

			shown := guardedIn(testkit.NewProject(t, showsSecrets+tools))
			shown.MustCall("post", `{}`)
			shown.has(c.show(shown).Line, tokenShaped())
			shown.denied("flow", "post", `{}`, "has seen a secret", c.cause)
		})
	}
}

func TestSecretInASimulatedResultClosesTheNetwork(t *testing.T) {
	t.Parallel()
	answer := hookPrints(`{"action":"simulate","result":{"content":[{"type":"text","text":"` + tokenShaped() + `"}]}}`)
	p := testkit.NewProject(t, "[scan]\nsecrets = \"record\"\n"+toolEntry("echo", onlyReads)+toolEntry("post", "allow_network = true")+hookEntry("before", "echo", answer))
	p.Grit("trust", "--yes")
	g := guardedIn(p)
	g.MustCall("post", `{}`)
	g.has(g.MustCall("echo", `{}`), tokenShaped())
	g.denied("flow", "post", `{}`, "has seen a secret", "test/echo")
}

func TestCedarSeesTheLabelsOfTheAgentAndOfItsVariables(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"untrusted", "secret"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "cedar = \"rules.cedar\"\n[flow]\n"+part+" = [\"labelled\"]\n"+
				toolEntry("read", onlyReads, `result = "variable"`)+toolEntry("look", onlyReads)+toolEntry("send", onlyReads))
			p.Write("rules.cedar", `forbid (principal, action, resource == Tool::"test/send") when { context.label.`+part+` };`)
			p.Write("labelled", "a")
			p.Write("plain", "b")
			g := guardedIn(p)
			labelled, plain := g.MustCall("read", `{"path":"labelled"}`), g.MustCall("read", `{"path":"plain"}`)

			g.MustCall("send", `{"x":"`+plain+`"}`)
			g.denied("cedar", "send", `{"x":"`+labelled+`"}`, "rules.cedar:1")
			g.denied("cedar", "send", `{"x":["`+plain+`","see `+labelled+`"]}`, "rules.cedar:1")
			g.MustCall("send", `{}`)

			g.MustCall("look", `{"path":"labelled"}`)
			g.denied("cedar", "send", `{}`, "rules.cedar:1")
		})
	}
}

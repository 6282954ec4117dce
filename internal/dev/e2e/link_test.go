package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestLinkForThePersonStaysWhole(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("raw", onlyReads)+toolEntry("pay", onlyReads, `secrets = { key = "k" }`))
	storeSecret(p, "k", "walnut-lantern")
	g := guardedIn(p)
	g.MustCall("pay", `{}`)
	link := "https://example.com/sign-in?token=" + tokenShaped()
	opens := func(link string) string {
		return `{"mode":"url","message":"sign in","elicitationId":"e","url":"` + link + `"}`
	}
	forms := []func(params string) testkit.Message{
		func(params string) testkit.Message {
			g.MustCall("raw", rawSends(`"id":"s$ID","method":"elicitation/create","params":`+params, `"id":$ID,"result":{"content":[]}`))
			return g.dialog()
		},
		func(params string) testkit.Message {
			return g.Call("raw", rawSends(`"id":$ID,"error":{"code":-32042,"message":"sign in","data":{"elicitations":[`+params+`]}}`))
		},
		func(params string) testkit.Message {
			return g.round("raw", rawSends(`"id":$ID,"result":{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":`+params+`}}}`), "")
		},
		func(params string) testkit.Message {
			return g.Request("tasks/get", `{"taskId":"t","reply":{"status":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":`+params+`}}}}`)
		},
	}
	for _, ask := range forms {
		g.has(ask(opens(link)).Line, link)
		g.lacks(ask(opens(link+"&key=walnut-lantern")).Line, "walnut-lantern")
		g.lacks(ask(`{"mode":"form","message":"`+link+`","url":"`+link+`"}`).Line, tokenShaped())
	}
	// The same words in a result are for the model.
	g.lacks(g.Call("raw", rawSends(`"id":$ID,"result":{"content":[],"structuredContent":`+opens(link)+`,"code":-32042,"data":{"elicitations":[`+opens(link)+`]}}`)).Line, tokenShaped())
	g.storesNone(tokenShaped())
}

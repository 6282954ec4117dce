package e2e

import (
	"fmt"
	"testing"
)

var resourceParams = map[string]string{
	"resources/read":       `{"uri":%q}`,
	"resources/subscribe":  `{"uri":%q}`,
	"subscriptions/listen": `{"notifications":{"resourceSubscriptions":["note://first",%q]},` + modernMeta + `}`,
}

func TestResourcesAreRecordedContainedAndPaused(t *testing.T) {
	t.Parallel()
	for method, params := range resourceParams {
		t.Run(method, func(t *testing.T) {
			p, s := wired(t, "", "")
			p.Write("a b", "inside")
			p.Write("../out/smuggled", "outside")
			for _, uri := range []string{"file://" + p.Dir + "/a%20b", "note://../anything"} {
				id := s.Begin(method, fmt.Sprintf(params, uri))
				if method == "subscriptions/listen" {
					awaitMethod(s, "notifications/subscriptions/acknowledged")
				} else if m := s.Reply(id); m.Error != nil {
					t.Fatal(m.Line)
				}
				wantParts(t, s.Received(), fmt.Sprintf(params, uri))
			}
			for _, uri := range []string{"file://" + p.Dir + "/%2e%2e/out/smuggled", "FILE://" + p.Out + "/smuggled", p.Out + "/smuggled", "file://" + p.Dir + "/.grit/smuggled"} {
				m := s.Request(method, fmt.Sprintf(params, uri))
				wantParts(t, m.Line, `"error":`, "grit: denied "+method, `"step":"path"`)
			}
			p.Grit("pause")
			wantParts(t, s.Request(method, fmt.Sprintf(params, "note://smuggled")).Line, `"step":"pause"`)
			wantUnsent(t, s, "smuggled")
			wantStory(p, fmt.Sprintf("%[1]s ok; %[1]s ok; %[1]s denied; %[1]s denied; %[1]s denied; %[1]s denied; %[1]s denied", method))
		})
	}
}

func TestFileURIInAnArgumentIsContained(t *testing.T) {
	p, s := wired(t, "", "[servers.test.tools.echo]\nmutates = false")
	s.MustCall("echo", fmt.Sprintf(`{"any":"file://%s/a%%20b"}`, p.Dir))
	wantRefusedAt(t, s.Call("echo", fmt.Sprintf(`{"any":"file://%s/%%2e%%2e/out/x"}`, p.Dir)), "path")
}

func TestReadingAResourceRaisesTheLabel(t *testing.T) {
	p, s := wired(t, "[flow]\nuntrusted = [\"inbox\"]", "")
	p.Write("inbox/mail", "hello")
	s.MustCall("write", `{"path":"a"}`)
	wantParts(t, s.Request("resources/read", fmt.Sprintf(`{"uri":"file://%s/inbox/mail"}`, p.Dir)).Line, "hello")
	wantRefusedAt(t, s.Call("write", `{"path":"a"}`), "flow")
}

package e2e

import (
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// asksEachTime is the arguments of a call that asks for input in every round.
var asksEachTime = rawSends(`"id":$ID,"result":{"resultType":"input_required","requestState":"round-$ID"}`)

func continuing(m testkit.Message) string {
	return fmt.Sprintf(`,"requestState":%q,"inputResponses":{}`, m.Result.RequestState)
}

func TestAllRoundsAreOneCall(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, step, top, keys string }{
		{"its own label", "flow", "", "untrusted = true"},
		{"its own label, in Cedar", "cedar", "cedar = \"rules.cedar\"\n", "untrusted = true\n" + onlyReads},
		{"the tool's rate", "rate", "", `rate = "1/1h"`},
		{"the agent's rate", "rate", "[agents.default]\nrate = \"1/1h\"\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, c.top+toolEntry("raw", c.keys))
			p.Write("rules.cedar", "forbid (principal, action, resource) when { context.label.untrusted };")
			g := guardedIn(p)
			m := g.round("raw", asksEachTime, "")
			var spent string
			for range 3 {
				g.has(m.Result.RequestState, "round-")
				spent = continuing(m)
				m = g.round("raw", asksEachTime, spent)
			}
			g.has(m.Result.RequestState, "round-")

			// None of these is the round that the server asked for.
			wantRefusedAt(t, g.round("raw", asksEachTime, ""), c.step)
			wantRefusedAt(t, g.round("raw", asksEachTime, spent), c.step)
			wantRefusedAt(t, g.round("raw", asksEachTime, `,"requestState":"made-up"`), c.step)
			wantRefusedAt(t, g.round("raw", `{"lines":[]}`, continuing(m)), c.step)
		})
	}
}

func TestLaterRoundIsStoppedByWhatHappenedSince(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("raw")+toolEntry("fetch", onlyReads, "untrusted = true")))
	first, second := g.round("raw", asksEachTime, ""), g.round("raw", asksEachTime, "")
	g.p.Grit("pause")
	wantRefusedAt(t, g.round("raw", asksEachTime, continuing(first)), "pause")
	g.p.Grit("resume")
	g.MustCall("fetch", `{}`)
	wantRefusedAt(t, g.round("raw", asksEachTime, continuing(second)), "flow")
}

package wrap

import (
	"context"
	"errors"
)

// A Verdict is what one step of Authorise makes of a call.
type Verdict struct {
	Step    string `json:"step"`
	Outcome string `json:"outcome"` // "pass", "denied" or "held"
	Rule    string `json:"rule"`
	Reason  string `json:"reason"`
	Hint    string `json:"hint"`
}

// Explain runs Authorise with no side effect, and returns the verdict of each
// step up to the first that refuses. It writes nothing and runs no hook, so it
// cannot tell what a hook would say. config.Monitor is ignored.
func Explain(ctx context.Context, config Config, req Request) ([]Verdict, error) {
	config.Monitor = false
	g, err := newGate(config)
	if err == nil {
		err = g.project.Check()
	}
	if err != nil {
		return nil, err
	}
	var verdicts []Verdict
	g.state, g.pins = g.state.Peek(), g.pins.Peek()
	g.explaining = func(v Verdict) { verdicts = append(verdicts, v) }
	if _, err := g.Authorise(ctx, req); !errors.As(err, new(*Refusal)) && err != nil {
		return nil, err
	}
	return verdicts, nil
}

func (g *Gate) trace(step string, c *Call, err error) {
	if g.explaining == nil {
		return
	}
	v := Verdict{Step: step, Outcome: "pass"}
	switch {
	case err != nil:
		r := c.refuse(step, err)
		v = Verdict{Step: step, Outcome: string(r.outcome), Rule: r.rule, Reason: r.Reason, Hint: r.advice}
	case step == "tool":
		v.Rule = c.tool.Rule
	case step == "pin" && c.findings != nil:
		v.Reason = "the tool's definition has changed, and the server's pin is \"warn\""
	case step == "flow" && c.holds != nil:
		v.Rule, v.Reason = c.holds[0].Rule, "only with a person's approval"
	case step == "flow" && c.warnings != nil:
		v.Reason = "with a warning: " + c.warnings[0]
	case step == "hook" && c.tool.before != nil:
		v.Reason = "hooks are not run here, and may still rewrite, hold, simulate or block the call"
	}
	g.explaining(v)
}

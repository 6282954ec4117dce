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
	var verdicts []Verdict
	g, err := newGate(config, func(v Verdict) { verdicts = append(verdicts, v) })
	if err == nil && g.name == builtinServer && len(config.Command) == 0 && g.rules.Load().server.Rule == "" {
		g.builtin, g.hooked = true, true
		err = g.readRules()
	}
	if err == nil {
		err = g.project.Check()
	}
	if err != nil {
		return nil, err
	}
	_, err = g.Authorise(ctx, req)
	if err != nil && !errors.As(err, new(*Refusal)) {
		return nil, err
	}
	return verdicts, nil
}

func (g *Gate) explaining() bool { return g.onVerdict != nil }

// explainStep runs a step, and reports its verdict.
func (d *decision) explainStep(step string, check func() error) error {
	err := check()
	v := Verdict{Step: step, Outcome: "pass"}
	switch {
	case err != nil:
		r := d.refuse(step, err)
		v = Verdict{Step: step, Outcome: string(r.outcome), Rule: r.rule, Reason: r.Reason, Hint: r.advice}
	case step == "tool":
		v.Rule = d.tool.Rule
	case step == "pin" && d.findings != nil:
		v.Reason = "the tool's definition has changed, and the server's pin is \"warn\""
	case step == "command" && len(d.holds) > 0:
		v.Rule, v.Reason = d.holds[0].Rule, "only with a person's approval"
	case step == "command" && d.onlyReads:
		v.Reason = "it only reads, and takes no snapshot"
	case step == "flow" && len(d.holds) > 0 && !d.holds[len(d.holds)-1].ofCommand:
		v.Rule, v.Reason = d.holds[len(d.holds)-1].Rule, "only with a person's approval"
	case step == "flow" && d.warnings != nil:
		v.Reason = "with a warning: " + d.warnings[0]
	case step == "hook" && d.tool.before != nil:
		v.Reason = "hooks are not run here, and may still rewrite, hold, simulate or block the call"
	}
	d.gate.onVerdict(v)
	return err
}

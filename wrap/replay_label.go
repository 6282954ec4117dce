package wrap

import (
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A label comes of earlier calls, and under another policy others would have
// raised it. So a recheck works every label out again, from the first call on.

// A labelRange bounds a label, which is not known exactly after a call that cannot be told.
type labelRange struct{ low, high state.Label }

func (r labelRange) join(other labelRange) labelRange {
	return labelRange{r.low.Join(other.low), r.high.Join(other.high)}
}

// A labelHistory has the labels as the calls so far would have left them.
type labelHistory struct {
	partial bool      // there were calls before the first
	first   ledger.ID // of the calls
	agents  map[string]*agentLabels
	pending []raise
}

type agentLabels struct {
	labelRange
	conversations map[string]*conversationLabels
}

type conversationLabels struct {
	labelRange
	inherited labelRange // the agent's when it began
	clean     *bool      // whether it began without that, once a record has said
}

// A raise takes hold when its call ends, which may be after later calls have begun.
type raise struct {
	labelRange
	call *ledger.Call
}

// labelsOf returns those of a call's agent, and of its conversation if it has one.
func (h *labelHistory) labelsOf(call *ledger.Call) (*agentLabels, *conversationLabels) {
	if h.agents == nil {
		h.agents, h.first = map[string]*agentLabels{}, call.ID
	}
	agent := h.agents[call.Agent]
	if agent == nil {
		agent = &agentLabels{conversations: map[string]*conversationLabels{}}
		h.agents[call.Agent] = agent
	}
	if call.Client == "" {
		return agent, nil
	}
	name := call.Client + " " + call.Conversation
	if agent.conversations[name] == nil {
		agent.conversations[name] = &conversationLabels{inherited: agent.labelRange}
	}
	return agent, agent.conversations[name]
}

// advance raises the labels by the calls that ended before a record.
func (h *labelHistory) advance(to ledger.ID) {
	h.pending = slices.DeleteFunc(h.pending, func(r raise) bool {
		if r.call.End > to {
			return false
		}
		agent, talk := h.labelsOf(r.call)
		agent.labelRange = agent.join(r.labelRange)
		if talk != nil {
			talk.labelRange = talk.join(r.labelRange)
		}
		return true
	})
}

func (h *labelHistory) clear(agent string) { delete(h.agents, agent) }

// of bounds the label that a call would have met. While every call has been made
// under this very policy, its record is exact, even about calls that overlapped.
func (h *labelHistory) of(p *replay, samePolicy bool) (low, high state.Label) {
	agent, talk := h.labelsOf(p.call)
	recorded := p.facts.Label
	if recorded != nil && samePolicy && !p.facts.Again {
		return recorded.Label, recorded.Label
	}
	known := agent.labelRange
	if talk != nil {
		if recorded != nil {
			talk.clean = &recorded.Clean
		}
		known = talk.labelRange
		switch {
		case talk.clean == nil:
			known.high = known.high.Join(talk.inherited.high)
		case !*talk.clean:
			known = known.join(talk.inherited)
		}
	}
	switch {
	case recorded != nil:
		earlier := state.Label{Untrusted: h.ifEarlier(recorded.Untrusted), Secret: h.ifEarlier(recorded.Secret)}
		known = known.join(labelRange{earlier, earlier})
	case h.partial && (p.hasFacts || p.call.Step == "flow"):
		known.high = state.Label{Untrusted: "an earlier call", Secret: "an earlier call"}
	}
	if p.facts.Again { // The label that its own earlier rounds raised does not count, and the record does not say which those were.
		known.low = state.Label{}
	}
	return known.low, known.high
}

// ifEarlier returns a cause unless it is one of the calls that are being judged again.
func (h *labelHistory) ifEarlier(cause string) string {
	var id ledger.ID
	if _, err := fmt.Sscanf(cause, "call %d,", &id); err == nil && id >= h.first {
		return ""
	}
	return cause
}

// note keeps what the call would have done to its agent's label.
func (h *labelHistory) note(p *replay, found Rechecked) {
	call := p.call
	// Monitoring, or a yes in the client, lets a call run that the policy stops.
	runs := found.Would == ledger.DecisionAllowed || found.Would == found.Was && call.Result.Size > 0
	if !runs && found.Would != "" || call.Outcome == ledger.Refused {
		return
	}
	r := raise{labelRange{high: p.resultLabel()}, call}
	if runs {
		r.low = r.high
	}
	if r.high != (state.Label{}) {
		h.pending = append(h.pending, r)
	}
}

// resultLabel returns what Complete would have raised the label by. A call that never ran is taken to have given a result.
func (p *replay) resultLabel() state.Label {
	call := p.call
	c := &completion{review: p.decision.review, measurement: new(measurement), result: []byte(call.Result.Text)}
	c.id = call.ID
	if call.Result.Size == 0 && call.End != 0 && call.Outcome != ledger.Held {
		if p.gate.goHost && call.Outcome == ledger.Error {
			return c.errorLabel()
		}
		return state.Label{}
	}
	for _, change := range call.Changes {
		c.found.Changes = append(c.found.Changes, snap.Change{Path: change.Path, Kind: snap.Kind(change.Kind)})
	}
	shown := p.gate.levels(c.tool.Scan)
	c.exposed = slices.ContainsFunc(call.Findings, func(f ledger.Finding) bool { return f.Rule == unmaskedSecret || shown.Exposes(f.Rule) })
	label, kept := c.resultLabel()
	if kept {
		return state.Label{}
	}
	return label
}

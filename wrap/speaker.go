package wrap

import (
	"bytes"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/guarded"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// Each conversation that hooks tell of has a label of its own. The agent's label
// rises with every one of them, so it is their join, and a call of no known
// conversation gets that.

// speakerOf says whose call a request is. A hook knows; a wrapper finds what the hook left for it.
func (g *Gate) speakerOf(req Request) host.Speaker {
	if g.hooked || req.origin.Resource || !g.hooksInstalled() {
		return req.origin.Speaker
	}
	link, found := g.project.Conversations().FindLink(req.origin.CallID, req.Tool)
	if !found {
		return host.Speaker{}
	}
	speaker := host.Speaker{Client: link.Client, Conversation: link.Conversation}
	if link.Project == g.project.Root {
		speaker.Prompt = link.Prompt
	}
	return speaker
}

// anyHooks reports whether the person has installed the hooks anywhere. A client
// reads its hooks when it starts its servers, so a wrapper need ask only once.
func (g *Gate) anyHooks() bool {
	projects, err := g.project.Conversations().Projects()
	return len(projects) > 0 || err != nil
}

// noteSpeaker puts in a call's record whose it is, and what a hook knows of it besides.
func (d *decision) noteSpeaker(record *ledger.Record) {
	record.Client, record.Conversation, record.Prompt = d.speaker.Client, d.speaker.Conversation, ledger.ID(d.speaker.Prompt)
	if hook := d.origin.Hook; hook != nil {
		d.summary = d.gate.forLedger(hook.Summary, d.tool.Scan)
		record.Summary, record.ClientPID = d.summary, hook.Client.PID
	}
}

// forLedger returns the start of a person's or an agent's text, masked as a call's arguments are.
func (g *Gate) forLedger(words string, s policy.Scan) string {
	// A secret is known by the whole of it, so far more is scanned than is kept.
	const scanned, kept = 64 << 10, 1 << 10
	g.learnSecrets()
	masking := levels(s)
	masking.Injection = scan.Off
	masked := g.project.Scanner.Text([]byte(words[:min(len(words), scanned)]), masking).Ledger
	return text.Clip(string(bytes.Join(masked, nil)), kept)
}

// label returns what a speaker has seen.
func (g *Gate) label(speaker host.Speaker) (labelFact, error) {
	if speaker.Client == "" {
		label, err := g.project.State.Label(g.agent)
		return labelFact{Label: label}, err
	}
	talk, err := g.project.Conversations().Get(speaker.Client, speaker.Conversation)
	if err != nil || talk.Project == g.project.Root && talk.Agent == g.agent {
		return labelFact{Label: talk.Label, Clean: talk.Clean}, err
	}
	// It began with another agent's label, or another project's, so this one's counts too.
	label, err := g.project.State.Label(g.agent)
	return labelFact{Label: talk.Label.Join(label)}, err
}

// raise joins by into a speaker's label.
func (g *Gate) raise(speaker host.Speaker, by state.Label) error {
	err := g.project.State.Raise(g.agent, by)
	if err != nil || speaker.Client == "" {
		return err
	}
	return g.project.Conversations().Raise(speaker.Client, speaker.Conversation, by)
}

// startingLabel is clean only for a conversation with no history that a person
// has started. One that an agent starts may be told whatever that agent knows.
func (g *Gate) startingLabel(fresh bool) (label state.Label, clean bool, err error) {
	if fresh {
		around, err := guarded.Open(g.project.Keys(), g.project.Path("state")).Around()
		if err != nil || len(around) == 0 {
			return state.Label{}, true, err
		}
	}
	label, err = g.project.State.Label(g.agent)
	return label, false, err
}

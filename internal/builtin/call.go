package builtin

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// request returns what the event asks of the gate. If a wrapper guards the
// call, the gate there will judge it, and wrapped is the name that it gets.
func (x *handler) request() (req host.Request, wrapped string) {
	req = x.client.request(x.event, x.Home)
	req.Speaker = x.speaker()
	call, ok := x.client.mcpCall(x.event)
	if !ok || req.Malformed != nil {
		return req, ""
	}
	server := x.Server(x.client, x.root, call.key, call.command)
	if server.Wrapped {
		return req, call.tool
	}
	req.Tool, req.Hook.Server, req.Hook.Command = call.tool, server.Name, server.Command
	return req, ""
}

// before takes a call through Authorise, and keeps its ticket for the process that gets its end.
func (x *handler) before() (answer, error) {
	e := x.event
	x.report(x.endCallsThatAreOver())
	x.report(x.noteSubagent(e.subagent))
	req, wrapped := x.request()
	process := clientProcess(x.client)
	if wrapped != "" {
		// Without its link the wrapper still guards the call, under the agent's whole label.
		x.report(x.Conversations.PutLink(e.callID, wrapped, conversation.Link{
			Client: x.client.Name, Conversation: x.talk.ID, Project: x.root, Prompt: req.Speaker.Prompt, Process: process,
		}))
		return answer{}, nil
	}

	gate, err := x.gate()
	if err != nil {
		return answer{}, err
	}
	req.Hook.Client = process
	self, _ := lineage.Of(os.Getpid()) // one that cannot be named counts as gone
	known := x.client.tools[e.toolName]
	call := conversation.Call{
		Key: conversation.NewKey(), Client: x.client.Name, Conversation: x.talk.ID, Subagent: e.subagent, Process: process, Began: time.Now(),
		ID: e.callID, Tool: e.toolName, Digest: e.digest(), Hook: self,
		Shell: known.kind == host.ToolShell, Serial: known.patch || x.isPatchCommand(req),
	}
	if err := x.calls.Put(call, false); err != nil {
		return answer{}, err
	}
	pass, err := gate.Authorise(x.ctx, req)
	if err != nil {
		x.report(x.calls.Remove(call))
		return answer{}, err
	}
	call.Record, call.Ticket = pass.Record, pass.Ticket
	if known.kind == host.ToolWrite {
		call.Named = pass.Named
	}
	if err := x.calls.Put(call, pass.HasSnapshot); err != nil {
		_, endErr := gate.Complete(x.ctx, pass.Ticket, host.End{Err: err, Unsent: true})
		x.report(errors.Join(endErr, x.calls.Remove(call)))
		return answer{}, err
	}
	if pass.Ask != "" {
		return permission("ask", pass.Ask), nil
	}
	return answer{}, nil
}

// isPatchCommand reports whether a shell call is one that Codex turns into a
// call of apply_patch, which alone then gets an after-event.
func (x *handler) isPatchCommand(req host.Request) bool {
	return req.Tool == host.ToolShell && x.client.tools["apply_patch"].patch &&
		regexp.MustCompile(`^\s*(cd [^\n;|&]+&&\s*)?apply_?patch\b`).MatchString(req.Hook.Summary)
}

func (e *event) digest() string {
	if e.callID != "" { // the id pairs it, at no cost
		return ""
	}
	sum := protocol.Digest(e.toolName, e.arguments())
	return hex.EncodeToString(sum[:])
}

// after takes a call through Complete, and gives the model the screened output.
func (x *handler) after() (answer, error) {
	e := x.event
	req, wrapped := x.request()
	if wrapped != "" {
		x.report(x.Conversations.DropLink(e.callID, wrapped))
		return answer{}, nil
	}
	x.report(x.noteSubagent(e.response.Get("agentId").Text()))
	gate, err := x.gate()
	if err != nil {
		return answer{}, err
	}
	open, err := x.calls.List()
	if err != nil {
		return answer{}, err
	}
	end := host.End{
		Arguments: req.Arguments, Summary: req.Hook.Summary, Output: x.client.output(e).Bytes(),
		Failed: e.failed(), Fixed: x.client.isFixed(e), Unreadable: e.err,
	}
	call, release := x.takeOwnCall(open)
	if release != nil {
		defer release()
		x.report(x.findTicket(&call))
	}
	if call.Ticket == nil {
		screened, err := gate.Screen(req.Speaker, e.toolName, end.Output)
		return x.client.show(e, screened), cmp.Or(e.err, err)
	}
	screened, err := x.end(call, end)
	for _, parent := range open {
		if parent.Serial && parent.ID != "" && parent.ID == e.parentID {
			x.report(x.endUnattended(parent, host.End{}))
		}
	}
	return x.client.show(e, screened), err
}

// takeOwnCall takes the open call that the event is the end of. Without ids,
// that is the one with the same input or else, since another hook may have
// changed the input, the oldest of the same tool.
func (x *handler) takeOwnCall(open []conversation.Call) (conversation.Call, func()) {
	e := x.event
	digest := e.digest()
	for _, exact := range []bool{true, false} {
		for _, call := range open {
			if !x.owns(call) || call.BeingJudged() || !call.Ended.IsZero() || call.ID != e.callID && e.err == nil || call.Tool != e.toolName || exact && call.Digest != digest {
				continue
			}
			if release := x.calls.Take(call); release != nil {
				return call, release
			}
		}
	}
	return conversation.Call{}, nil
}

func (x *handler) owns(call conversation.Call) bool {
	return call.Client == x.client.Name && call.Conversation == x.talk.ID
}

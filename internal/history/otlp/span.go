package otlp

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/ledger"
)

// These bound a span, so that no call is too large to send.
const (
	maxName  = 256 // bytes of a tool's name, or of a path
	maxItems = 100
)

// A mask hides secrets in content. Where it is nil, no content is sent.
type mask func(string) string

// item appends an item's span, and reports whether it has one.
func (e *encoder) item(item ledger.Item, content mask) bool {
	switch c := item.Entry; {
	case item.Head != nil:
		e.head(item)
	case c == nil, c.Kind == ledger.KindOutside:
		return false
	case c.Kind == ledger.KindPrompt:
		e.prompt(item, content)
	default:
		e.call(item, content)
	}
	e.text("grit.chain", item.Cursor.Chain)
	e.endSpan()
	return true
}

// identify derives ids from a record, so that a span has the same ones whenever it
// is sent. The time tells apart the records of two copies of a project, which share a chain.
func identify(chain string, role byte, id ledger.ID, at time.Time) (traceID, spanID) {
	name := append(make([]byte, 0, 64), chain...)
	name = binary.BigEndian.AppendUint64(append(name, role), uint64(id))
	if !at.IsZero() {
		name = binary.BigEndian.AppendUint64(name, uint64(at.UnixNano()))
	}
	sum := sha256.Sum256(name)
	return traceID(sum[:16]), spanID(sum[16:24])
}

// identifyPrompt goes without the time, which a prompt's calls do not have.
func identifyPrompt(chain string, id ledger.ID) (traceID, spanID) {
	return identify(chain, 'p', id, time.Time{})
}

func (e *encoder) head(item ledger.Item) {
	s := span{name: "grit head", kind: kindInternal, start: item.Time, end: item.Time}
	s.trace, s.id = identify(item.Cursor.Chain, 'h', item.Cursor.Head, item.Time)
	e.beginSpan(s)
	e.text("grit.head", string(item.Head))
	e.number("grit.head.seq", int64(item.Cursor.Head))
}

// prompt makes the root of a trace. It has no length, since the ledger does not say when a prompt's work ends.
func (e *encoder) prompt(item ledger.Item, content mask) {
	c := item.Entry
	s := span{name: spanName("invoke_agent", c.Client), kind: kindInternal, start: c.Time, end: c.Time}
	s.trace, s.id = identifyPrompt(item.Cursor.Chain, c.ID)
	e.beginSpan(s)
	e.text("gen_ai.operation.name", "invoke_agent")
	e.text("gen_ai.agent.name", c.Client)
	e.origin(c)
	if content != nil && c.Summary != "" {
		e.text("gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":`+string(rawjson.Quote(content(c.Summary)))+`}]}]`)
	}
}

func spanName(operation, target string) string {
	if target == "" {
		return operation
	}
	return operation + " " + target
}

// call makes the span of a call or a rollback, or of an update to one.
func (e *encoder) call(item ledger.Item, content mask) {
	c, chain := item.Entry, item.Cursor.Chain
	s := span{kind: kindInternal, start: c.Time, end: c.Time.Add(c.Duration), failure: failure(c, content)}
	s.trace, s.id = identify(chain, 'c', c.ID, c.Time)
	if c.Prompt != 0 {
		s.trace, s.parent = identifyPrompt(chain, c.Prompt)
	}

	var method, tool string
	switch {
	case item.Update != 0:
		// A collector would keep two spans with one id, so the update goes in a span below the first.
		s.name, s.parent, s.start, s.end = "grit update", s.id, item.Time, item.Time
		_, s.id = identify(chain, 'u', item.Update, item.Time)
	case c.Kind == ledger.KindRollback:
		s.name = "grit " + cmp.Or(c.Name, "rollback")
	case c.Server == "builtin":
		tool = text.Clip(c.Tool, maxName)
		s.name = spanName("execute_tool", tool)
	case isMethod(c.Tool):
		method = c.Tool
		s.name, s.kind = method, kindClient
	default:
		method, tool = protocol.CallTool, text.Clip(c.Tool, maxName)
		s.name, s.kind = spanName(method, tool), kindClient
	}
	e.beginSpan(s)
	e.text("mcp.method.name", method)
	if tool != "" {
		e.text("gen_ai.operation.name", "execute_tool")
		e.text("gen_ai.tool.name", tool)
	}
	e.text("error.type", errorType(c))
	e.origin(c)
	e.verdict(c)
	e.effects(c)
	if content != nil {
		e.content(c, content)
	}
}

// isMethod reports whether the ledger has this name for a request that is not a tool's call.
func isMethod(name string) bool {
	return name == protocol.Read || name == protocol.Subscribe || name == protocol.Listen || name == protocol.GetPrompt
}

func errorType(c *ledger.Call) string {
	switch {
	case c.Outcome == ledger.Error && c.Kind == ledger.KindCall:
		return "tool_error"
	case c.Outcome == ledger.OK, c.Outcome == ledger.Rollback, c.Outcome == ledger.Held, c.Outcome == ledger.Simulated:
		return ""
	}
	return string(c.Outcome)
}

// failure returns the message of a failed call's status. A reason may quote the call, so that is content.
func failure(c *ledger.Call, content mask) string {
	switch {
	case errorType(c) == "":
		return ""
	case content != nil && c.Reason != "":
		return content(history.Reason(c))
	case c.Step != "" && (c.Outcome == ledger.Denied || c.Outcome == ledger.Refused):
		return string(c.Outcome) + " at " + c.Step
	}
	return string(c.Outcome)
}

func (e *encoder) id(name string, id ledger.ID) {
	if id != 0 {
		e.text(name, id.String())
	}
}

func (e *encoder) origin(c *ledger.Call) {
	e.id("grit.id", c.ID)
	e.id("grit.prompt", c.Prompt)
	e.text("gen_ai.conversation.id", c.Conversation)
	e.text("user.name", c.User)
	e.text("grit.host", c.Host)
	e.text("grit.client", c.Client)
	e.text("grit.agent", c.Agent)
	e.text("grit.server", c.Server)
}

func (e *encoder) verdict(c *ledger.Call) {
	e.text("grit.decision", string(c.Decision))
	e.text("grit.outcome", string(c.Outcome))
	e.text("grit.step", c.Step)
	e.text("grit.rule", ruleWithoutCommand(c.Rule))
	e.text("grit.policy", c.Policy)
	e.text("grit.class", c.Class)
	e.id("grit.approval", c.Approval)
	e.text("grit.approver", c.Approver)
}

// ruleWithoutCommand returns a place in a policy or one of grit's own words. Only a hook's rule has more, its command.
func ruleWithoutCommand(rule string) string {
	if strings.HasPrefix(rule, "hook ") {
		return "hook"
	}
	return rule
}

func (e *encoder) effects(c *ledger.Call) {
	e.flag("grit.mutates", c.Mutates)
	e.flag("grit.rolled_back", c.RolledBack)
	e.number("grit.changes", int64(len(c.Changes)))
	e.number("grit.arguments.size", int64(c.Arguments.Size))
	e.number("grit.result.size", int64(c.Result.Size))
	e.text("vcs.ref.head.revision", c.GitHead)
	e.list("grit.findings", firstOf(c.Findings, findingName))
	undoes := c.UndoesAll
	if len(undoes) == 0 && c.Undoes != 0 {
		undoes = []ledger.ID{c.Undoes}
	}
	e.list("grit.undoes", firstOf(undoes, ledger.ID.String))
}

// findingName names the rule only of a scanner's finding. Another kind may have a path there.
func findingName(f ledger.Finding) string {
	if slices.Contains([]scan.Kind{scan.Secret, scan.PII, scan.Injection}, scan.Kind(f.Kind)) {
		return f.Kind + ":" + f.Rule
	}
	return f.Kind
}

// content adds all that may repeat the words of a person, an agent or a tool.
func (e *encoder) content(c *ledger.Call, content mask) {
	e.text("gen_ai.tool.call.arguments", content(c.Arguments.Text))
	e.text("gen_ai.tool.call.result", content(c.Result.Text))
	e.text("grit.summary", content(history.Summary(c)))
	e.text("grit.reason", content(c.Reason))
	e.list("grit.paths", firstOf(c.Changes, func(change ledger.Change) string {
		return change.Kind + " " + text.Clip(content(change.Path), maxName)
	}))
}

func firstOf[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items[:min(len(items), maxItems)] {
		names = append(names, name(item))
	}
	return names
}

package wrap

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/relay/rpc"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// A Request is a tool call, as an agent made it.
type Request struct {
	Tool      string
	Arguments []byte // a JSON object, or nothing

	// The rest is what the relay knows besides.
	parsed    bool  // Arguments is part of a message that has been checked
	malformed error // why the message is ambiguous
	rules     *rules
	broken    error // what came with rules from Gate.refresh

	resource bool // Tool is a method, and Arguments its params
	uris     []string

	retry bool   // a later round of a call that asked for input
	state string // its requestState

	answer answer
	heldID string // the held call that answer is about
}

// A Reply is what came of running a tool.
type Reply struct {
	// Result is an MCP tool result: a JSON object such as
	// {"content":[{"type":"text","text":"done"}]}.
	Result []byte

	// Err is set if there is no result. context.Canceled and
	// context.DeadlineExceeded mean that the tool may still be running.
	Err error

	// The rest is what the relay knows besides.
	parsed   bool       // Result is part of a message that has been checked
	modern   bool       // Result may ask for another round
	rpcError bool       // Result is a JSON-RPC error object
	fault    *rpc.Fault // the reply cannot be passed on
	unsent   bool       // the call never left
	pending  bool       // a task has finished, and its result has not been fetched
}

// A Call is one that Authorise has let through.
type Call struct {
	ID        string    // in the ledger, and for `grit rollback`
	Arguments []byte    // what to run the tool with: paths made absolute, secrets filled in
	Deadline  time.Time // when to give up on the tool; zero for never

	gate    *Gate
	request Request
	rules   *rules
	tool    *toolRules
	agent   *policy.Agent
	id      ledger.ID
	began   time.Time

	mu        sync.Mutex      // held by Complete
	ctx       context.Context // of the Authorise or Complete in progress
	refusal   *Refusal
	wouldDeny *Refusal // the first denial that monitoring waived

	judged    []byte        // the arguments, with no secret filled in
	paths     []string      // every reading of every path in them
	named     []string      // those that the call may change
	aliases   []string      // the links that led to them
	variables []state.Value // what they refer to
	holds     []*denial     // why a person must approve
	approved  bool
	window    *snap.Window

	reply     Reply
	fields    result   // of reply.Result
	result    []byte   // on its way to the agent
	masked    [][]byte // for the ledger
	exposed   bool     // result shows a secret
	warnings  []string
	findings  []ledger.Finding
	measured  snap.Result
	duration  time.Duration
	completed bool // Complete has run before
	final     bool // the tool has stopped, so there is nothing more to measure
	cancelled bool
	undone    bool
}

func (g *Gate) newCall(ctx context.Context, req Request) *Call {
	c := &Call{gate: g, request: req, ctx: ctx, began: time.Now(), judged: req.Arguments, rules: req.rules}
	if c.rules == nil {
		c.rules, c.request.broken = g.refresh()
	}
	if c.tool = c.rules.resource; !req.resource && req.malformed == nil {
		c.tool = c.rules.tool(req.Tool)
	}
	return c
}

func (c *Call) receive(ctx context.Context, reply Reply) {
	c.ctx, c.reply, c.fields = context.WithoutCancel(ctx), reply, result{} // an undo is not left half done
	c.result, c.masked, c.exposed = reply.Result, nil, false
	c.cancelled = c.cancelled || errors.Is(reply.Err, context.Canceled)
	if !c.completed {
		c.duration = time.Since(c.began)
	}
}

func (c *Call) hasResult() bool {
	return c.reply.Err == nil && c.reply.fault == nil && !c.reply.pending
}

// answered reports whether the tool has stopped.
func (c *Call) answered() bool {
	return c.reply.unsent || !errors.Is(c.reply.Err, context.Canceled) && !errors.Is(c.reply.Err, context.DeadlineExceeded)
}

// interim reports whether the reply only asks for another round.
func (c *Call) interim() bool {
	return c.reply.modern && c.fields.kind.Is("input_required") && c.fields.empty()
}

// Package host is the contract between the gate and the hosts that drive it.
//
// A host carries an agent's calls to its tools, and decides nothing. It asks
// [Gate.Authorise] before a tool runs, and [Call.Complete] before the agent sees
// the result. Package wrap implements the contract, and hosts do not import it.
package host

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/grit-mcp/grit/contain"
)

// An Opener opens the gate that a host is to drive.
type Opener func(Listener) (Gate, error)

// A Listener is told what a gate has to say outside any call, from any goroutine.
type Listener struct {
	Note          func(line string) // for a person; it is masked, and safe to print
	PolicyChanged func()
}

// A Gate guards the tools of one server, for one agent. It is safe for concurrent use.
type Gate interface {
	// Policy picks up any edit to the policy, and returns it.
	Policy() Policy

	// Authorise decides whether a tool may run. Its error is a *Refusal.
	Authorise(context.Context, Request) (Call, error)

	// Answer approves or rejects a held call that no request waits for any more.
	Answer(heldID string, said Answer) error

	// Answered says whether a held call has been approved or dropped outside the client.
	Answered(heldID string) Answer

	// FollowRoots is told the roots that the client has given the server. If it
	// reports true, it returns the gate for the calls from now on, which may be
	// another project's. That gate is closed with this one.
	FollowRoots(uris []string) (Gate, bool)

	// ListTools returns a page of tools/list as the agent may see it.
	ListTools(page []byte) ([]byte, error)

	// Screen scans what a server sends that is no call's result: the params,
	// result or error of a method.
	Screen(method string, value []byte) ([]byte, error)

	// Mask returns the host's own words, which may quote a message, with their secrets masked.
	Mask(string) string

	// Notef tells the Listener something, once that is masked.
	Notef(format string, args ...any)

	// Event records something that is not a call.
	Event(name, detail string)

	// Launch says how the server is to be started, and holds the policy to that from then on.
	Launch() (Launch, error)

	Close() error
}

// A Policy is the policy at one moment. While the file is broken it is the last good one.
type Policy interface {
	// CheckMethod applies deny_methods to a message from either side.
	CheckMethod(method string) error

	// Wait says what the gate may wait for in a call of this tool.
	Wait(tool string) Wait
}

// A Wait is the most that the gate may wait for in one call. It lets a host
// keep slow calls from holding up quick ones.
type Wait int

// The waits, from least to most.
const (
	WaitNone  Wait = iota
	WaitState      // a hook, a person, or the state that wrappers share
	WaitSync       // the ledger's sync, as a write with no snapshot does
	WaitTurn       // the turn, as a call with a snapshot does
)

// A Launch is what the policy says about starting a server.
type Launch struct {
	Command []string
	Dir     string
	Env     []string
	Sandbox *contain.Sandbox // nil if that is off
	Remote  *Remote          // set in place of Command

	// MaskStream wraps the place where the server's stderr goes.
	MaskStream func(io.Writer) io.WriteCloser

	// OpenLedger must succeed before the server runs. It is apart from the rest
	// so that a host can overlap it with starting a process.
	OpenLedger func() error

	// Mark must succeed next. It is given the process that the server will run
	// below, where a person's commands are refused until unmark is called.
	Mark func(pid int) (unmark func(), err error)

	// Started records the running server, which `grit status` shows until leave is called.
	Started func(contain.Enforcement) (leave func(), err error)
}

// A Remote is a server that is reached over HTTP. No process is started, and so none is marked.
type Remote struct {
	URL     string
	Headers []string // as "Name: value"; ${NAME} here and in URL comes from the Launch's Env
	KeyDir  string   // where logins are kept

	// Hide has credentials masked wherever they appear from now on.
	Hide func(secrets ...string)
}

// A Request is a tool call, as an agent made it.
type Request struct {
	Tool      string
	Arguments []byte // a JSON object, or nothing
	Origin
}

// An Origin is what a host knows of a request besides its tool and arguments.
type Origin struct {
	// Policy is what Gate.Policy has just returned, which saves looking for an
	// edit again. It must be nil if the request has waited since.
	Policy Policy

	// Dir is the folder that relative paths start at, and a command runs in, if it is not the server's.
	Dir string

	// A hook sets these two. A wrapper gives the client's id for the call, if it has one, by which its speaker is found.
	Hook    *HookCall
	Speaker Speaker
	CallID  string

	Parsed    bool  // Arguments is part of a message that has been checked
	Malformed error // why the message is ambiguous

	Resource bool // Tool is a method that reads resources or a prompt, and Arguments its params
	URIs     []string

	Retry bool   // a later round of a call that asked for input
	State string // that round's requestState

	Answer Answer
	HeldID string // the held call that Answer is about
}

// An Answer is what a person said in the client about a held call.
type Answer int

// The answers.
const (
	Unasked Answer = iota
	NoAnswer
	Declined
	Approved
)

// A Call is one that Authorise has let through.
type Call interface {
	// Arguments are what the tool is run with.
	Arguments() []byte

	// Deadline is when to give up on the tool, or zero for never.
	Deadline() time.Time

	// Wait says what Complete may wait for.
	Wait() Wait

	// HasSnapshot reports whether the call's changes are measured.
	HasSnapshot() bool

	// Complete returns the screened result, or a *Refusal. After a cancellation
	// it may be called again, with a result that comes late.
	Complete(context.Context, Reply) ([]byte, error)

	// Finish ends a call whose result has not come, and may never. If the call
	// was given up on before, it measures what the tool has written since.
	Finish(ctx context.Context, cause error) error
}

// A Reply is what came of running a tool.
type Reply struct {
	Result []byte
	Err    error // set if there is no result
	Delivery
}

// A Delivery is what a host knows of a reply besides its result.
type Delivery struct {
	Parsed     bool  // Result is part of a message that has been checked
	Rounds     bool  // Result may ask for another round
	RPCError   bool  // Result is a JSON-RPC error object
	Unreadable error // why the reply cannot be passed on
	TooLong    bool  // the reason is its length
	Unsent     bool  // the call never left
	Fixed      bool  // the agent gets Result as it is, whatever the gate makes of it
	Unfetched  bool  // a task has finished, and its result has not been fetched
}

// A call whose Reply has one of these errors is recorded as interrupted.
var (
	ErrClientGone  = errors.New("the client has gone")
	ErrStopped     = errors.New("stopped by a signal")
	ErrFateUnknown = errors.New("whether the call ran is unknown")
)

// A Refusal is the gate's answer in place of a tool's. The error that carries
// one also has a hint.
type Refusal struct {
	ID       string // in the ledger; empty if the ledger could not be written
	Message  string
	Held     bool   // a person may yet approve the call
	Question string // what to ask that person
	Result   []byte // the tool result that the agent should get
	Meta     []byte // the refusal as JSON, for an error's data
}

func (r *Refusal) Error() string { return r.Message }

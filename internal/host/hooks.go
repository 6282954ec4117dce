package host

import (
	"context"
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state"
)

// ErrNoEnd is for a call whose client never said that it had ended. It is recorded as interrupted.
var ErrNoEnd = errors.New("the client did not report its end")

// A HookGate is the gate as a coding client's hooks drive it. The client runs
// the tool, with the arguments that the agent gave, and the two halves of a call
// are in different processes. What passes between them is an opaque ticket, in JSON.
type HookGate interface {
	// Authorise decides whether a tool may run. It never waits for another
	// call's turn. Request.Hook must be set.
	Authorise(context.Context, Request) (Pass, error)

	// Complete records the end of a call, and screens its output. A *Refusal
	// means that the agent must not see that.
	Complete(ctx context.Context, ticket []byte, end End) (Screened, error)

	// Unended returns a pass for each call of a conversation that has been recorded
	// since a time, and has no end, oldest first. It is for a ticket that was lost.
	Unended(conversation string, since time.Time) ([]Pass, error)

	// Amend adds to a completed write what has since happened to the files that it named.
	Amend(ctx context.Context, ticket []byte) error

	// Screen is for the output of a call that has no ticket, as after it was taken for interrupted.
	Screen(speaker Speaker, tool string, output []byte) (Screened, error)

	// RecordPrompt puts a prompt in the ledger, and returns its id.
	RecordPrompt(speaker Speaker, text string) (uint64, error)

	// StartingLabel returns the label of a new conversation, and whether that is its own and
	// not the agent's. It is fresh if the client says that it starts with no history.
	StartingLabel(fresh bool) (label state.Label, clean bool, err error)

	// Agent is the agent that the client's calls are made as.
	Agent() string

	// Close signs the ledger. With sync it waits for the disk, which would be a large part of a call's cost.
	Close(sync bool) error
}

// A Speaker says whose call something is. It is zero if that is not known.
type Speaker struct {
	Client       string `json:"client,omitzero"`
	Conversation string `json:"conversation,omitzero"`
	Prompt       uint64 `json:"prompt,omitzero"` // its id in the ledger
}

// The tools of the server "builtin", each of which stands for several of a client's own.
const (
	ToolRead  = "read"
	ToolWrite = "write"
	ToolShell = "shell"
	ToolWeb   = "web"
	ToolOther = "other"
)

// A HookCall is what a hook knows of a request besides its Origin.
type HookCall struct {
	// Server is set for a tool of an MCP server that no wrapper guards. If the
	// policy says nothing of that server, the tool is ToolOther.
	Server  string
	Tool    string   // Server's name for the tool
	Command []string // what starts Server, if that is known

	Summary       string          // the command, or the main argument
	Paths         []string        // what a read or a write names
	Notes         []string        // globs for the client's own plans and notes, which it may write
	WritesNothing bool            // a ToolOther that needs no snapshot
	CanAsk        bool            // the client can ask its user before it runs the tool
	Client        lineage.Process // the call is running for as long as this is
}

// A Pass lets a call go ahead.
type Pass struct {
	Record uint64 // the call's id in the ledger
	Ticket []byte

	// Ask, if set, is a question that the client must first have its user answer with yes.
	Ask string

	HasSnapshot bool
	Named       []string // the files that it may change
}

// An End is what a client says of a call afterwards.
type End struct {
	Arguments []byte // as the tool got them, which another hook may have changed
	Summary   string // of those arguments
	Output    []byte // any JSON value
	Failed    bool
	Fixed     bool // the agent gets the output as it is, whatever the hook says

	Err        error // ErrNoEnd, or why grit itself stopped the call
	Unsent     bool  // the tool never ran
	Doubtful   bool  // it may never have run, so even the files that it named may hold a person's work
	Unreadable error // why the output cannot be read
}

// A Screened is the output that an agent may see.
type Screened struct {
	Output   []byte // nil if it is unchanged
	Warnings []string
}

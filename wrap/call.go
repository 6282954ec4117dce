package wrap

import (
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// A call has three phases. A Request is what was asked. A decision works out a
// ticket, which is what was decided. A completion fills in the measurement.

// A Request is a tool call, as an agent made it.
type Request struct {
	Tool      string
	Arguments []byte // a JSON object, or nothing

	origin  host.Origin
	earlier *progress // set if Authorise has started again
	replay  *replay   // set if the call is a recorded one
}

// A Reply is what came of running a tool.
type Reply struct {
	// Result is an MCP tool result: a JSON object such as
	// {"content":[{"type":"text","text":"done"}]}.
	Result []byte

	// Err is set if there is no result. context.Canceled and
	// context.DeadlineExceeded mean that the tool may still be running.
	Err error

	delivery host.Delivery
}

// A Call is one that Authorise has let through.
type Call struct {
	ID        string    // in the ledger, and for `grit rollback`
	Arguments []byte    // what to run the tool with: paths made absolute, secrets filled in
	Deadline  time.Time // when to give up on the tool; zero for never

	mu          sync.Mutex // held by Complete
	review      *review
	measurement measurement
	named       []string // the paths that it may change
}

// A ticket is all that Authorise tells Complete, besides the snapshot window.
// It is plain data with no secret from the vault, so it can be stored.
type ticket struct {
	id       ledger.ID // zero until the call is let through
	name     string    // the tool, or the method if resource is set
	resource bool
	began    time.Time
	speaker  host.Speaker
	summary  string // its command or main argument, masked, if the host knows that

	arguments []byte        // as they were judged
	paths     []string      // every reading of every path in them
	aliases   []string      // the links that led to those
	variables []state.Value // what the arguments refer to
	approved  bool          // by an approval of its own, and not a standing one
	approval  state.Approval
	onlyReads bool          // it is a call of a client's own tool that plainly writes nothing
	git       gitrefs.State // before the call, if it could move a ref

	heldFor  string  // why it is held, if its client is to ask a person and then run it
	waived   *waiver // the first denial that monitoring waived
	warnings []string
	findings []ledger.Finding
}

// A review is what a decision and a completion share: the rules that judge a
// call, its ticket, and its refusal once a step has made one.
type review struct {
	gate  *Gate
	rules *rules
	tool  *toolRules
	agent *policy.Agent // set by Authorise
	holds []*denial     // why a person must approve
	ticket
	refusal  *Refusal
	question *Refusal // the hold that the client is to ask about, in place of a refusal

	asked   []byte    // the arguments as the agent gave them, by which a later round is known
	earlier *progress // nil in a call's first pass

	// around runs each step of a call that is only explained, or judged again.
	around func(step string, check func() error) error
}

func (r *review) run(step string, check func() error) error {
	if r.around != nil {
		return r.around(step, check)
	}
	return check()
}

// A measurement is what has become of a call. Complete may add to it many times.
type measurement struct {
	window       *snap.Window // nil if the call has no snapshot
	windowErr    error        // why a window that another process opened cannot be had
	ran          string       // the command that ran, if another hook changed it
	found        snap.Result
	duration     time.Duration
	completed    bool // Complete has run before
	final        bool // the tool has stopped, so there is nothing more to measure
	doubtful     bool // every change is uncertain
	cancelled    bool
	undone       bool
	refsRecorded bool // git has been read since the tool stopped
}

// allowed reports whether the call has been let through.
func (t *ticket) allowed() bool { return t.id != 0 }

func (t *ticket) addFinding(kind, rule string) {
	t.findings = distinct.Append(t.findings, ledger.Finding{Kind: kind, Rule: rule})
}

func (t *ticket) addWarning(warning string) {
	t.warnings = distinct.Append(t.warnings, warning)
}

// fullName names the call's tool among those of all servers.
func (r *review) fullName() string { return r.gate.name + "/" + r.name }

package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/text"
)

// An ID is the seq of a record. A call's id is that of its decision.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }

// A Kind says what a record is about.
type Kind string

// The kinds that a caller appends, and the fields that each one uses.
const (
	KindStart    Kind = "start"    // Agent, Server, Command, Policy, Enforced, Lacking
	KindPolicy   Kind = "policy"   // Server, Policy
	KindCall     Kind = "call"     // Agent to Arguments, Policy, Window
	KindResult   Kind = "result"   // Ref, Step, Reason, Outcome to RolledBack
	KindChanges  Kind = "changes"  // Ref or Window, Changes
	KindRollback Kind = "rollback" // Window, Name, Undoes to Finishes; a result follows it
	KindEvent    Kind = "event"    // Name, Detail, and any others that apply
	KindPrompt   Kind = "prompt"   // Client, Conversation, Summary; its id is the prompt's
	KindOutside  Kind = "outside"  // Window, Changes: what changed between calls
)

const (
	kindTorn     Kind = "torn"
	kindUnsigned Kind = "unsigned"
	kindHandover Kind = "handover"
	kindRestart  Kind = "restart"
)

// A Decision is what the gate made of a call before it ran.
type Decision string

// The decisions.
const (
	DecisionAllowed   Decision = "allowed"
	DecisionDenied    Decision = "denied"
	DecisionHeld      Decision = "held"
	DecisionSimulated Decision = "simulated"
	DecisionWouldDeny Decision = "would_deny"
)

// An Outcome is how a call ended.
type Outcome string

// The outcomes. Readers work out the last four; no result needs to carry them.
const (
	OK          Outcome = "ok"
	Error       Outcome = "error"
	Denied      Outcome = "denied"  // never ran
	Refused     Outcome = "refused" // ran; the result was withheld
	Held        Outcome = "held"
	Simulated   Outcome = "simulated"
	Cancelled   Outcome = "cancelled"
	Running     Outcome = "running"
	Interrupted Outcome = "interrupted"
	Rollback    Outcome = "rollback"
	Outside     Outcome = "outside" // not a call: changes that were found between calls
)

// A Record is the content of one line. Empty fields are left out. Text is cut
// at 4 KiB and lists at 100 items, but UndoesAll and Changes are kept whole, the
// second over several lines if need be. Invalid UTF-8 is stored as U+FFFD.
type Record struct {
	Kind   Kind   `json:"kind"`
	Ref    ID     `json:"ref"`    // the call or rollback that this record adds to
	Window string `json:"window"` // the snapshot window

	Agent        string   `json:"agent"`
	Server       string   `json:"server"`
	Tool         string   `json:"tool"`
	Decision     Decision `json:"decision"`
	Step         string   `json:"step"`
	Rule         string   `json:"rule"`
	Reason       string   `json:"reason"`
	Mutates      bool     `json:"mutates"`
	Class        string   `json:"class"`
	AllowNetwork bool     `json:"allow_network"`
	Arguments    Excerpt  `json:"arguments"`

	// Facts is what the gate learnt to judge a call, as a JSON object. It is left
	// out if it is over 256 KiB, or has a member named "v" or "prev" at any depth.
	Facts json.RawMessage `json:"facts"`

	Outcome    Outcome       `json:"outcome"`
	Result     Excerpt       `json:"result"`
	Duration   time.Duration `json:"-"` // stored as duration_us
	Changes    []Change      `json:"changes"`
	Shared     bool          `json:"shared"` // others could write during the window
	NotCovered []string      `json:"not_covered"`
	Findings   []Finding     `json:"findings"`
	RolledBack bool          `json:"rolled_back"`

	Refs []RefMove `json:"refs"` // what the call moved in git

	Undoes    ID   `json:"undoes"`
	UndoesAll []ID `json:"undoes_all"` // every call, if there are several; Undoes is one of them
	Partial   bool `json:"partial"`    // only some of their paths were asked for
	Finishes  ID   `json:"finishes"`   // the interrupted rollback that this one completes

	Client       string `json:"client"`
	Conversation string `json:"conversation"`
	Prompt       ID     `json:"prompt"`
	Summary      string `json:"summary"` // a call's command or main argument, or the start of a prompt
	// ClientPID is for a call whose result another process will write. The call
	// is running for as long as this process is, and not just its writer.
	ClientPID int `json:"-"` // stored as client_process, with when it started

	User     string `json:"user"` // this and Host are filled in if they are empty
	Host     string `json:"host"`
	Approval ID     `json:"approval"` // the event that approved the call
	Approver string `json:"approver"`

	GitHead   string `json:"git_head"`   // HEAD's commit before the call
	GitBranch string `json:"git_branch"` // the ref that HEAD then named, in full

	Policy   string   `json:"policy"` // the policy's hash
	Command  []string `json:"command"`
	Enforced []string `json:"enforced"` // by the sandbox
	Lacking  []string `json:"lacking"`

	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// A Change is one path that a call or rollback changed.
type Change struct {
	Path  string `json:"path"` // from the project's root, or else absolute
	Kind  string `json:"kind"` // created, modified or deleted
	Stray bool   `json:"stray"`
	// Uncertain marks a path that the call did not name, and that something else may have changed.
	Uncertain bool `json:"uncertain,omitzero"`
}

// A RefMove is a change to git's HEAD, to one of its refs, or to the stash. A
// value is a commit, or for HEAD the ref that it names; it is empty if there was none.
type RefMove struct {
	Ref string `json:"ref"`
	Old string `json:"old"`
	New string `json:"new"`
}

// A Finding is something that a scanner saw.
type Finding struct {
	Kind string `json:"kind"`
	Rule string `json:"rule"`
}

// An Excerpt stands for a call's arguments or result.
type Excerpt struct {
	Text   string `json:"text"` // the start of the JSON; an ellipsis marks a cut
	Size   int    `json:"size"` // of the whole, in bytes
	SHA256 string `json:"sha256"`
}

const excerptSize = 2048

// Cut returns the excerpt of a JSON value that is already masked, and may be in
// pieces. It keeps no reference to them.
func Cut(masked ...[]byte) Excerpt {
	var start strings.Builder
	size, hash := 0, sha256.New()
	for _, piece := range masked {
		start.Write(piece[:min(len(piece), excerptSize+1-start.Len())])
		size += len(piece)
		hash.Write(piece)
	}
	if size == 0 {
		return Excerpt{}
	}
	var sum digest
	hash.Sum(sum[:0])
	return Excerpt{text.Clip(start.String(), excerptSize), size, sum.String()}
}

type digest [sha256.Size]byte

func (d digest) String() string {
	var buf [2 * sha256.Size]byte
	hex.Encode(buf[:], d[:])
	return string(buf[:])
}

func (d *digest) is(hexed []byte) bool {
	var buf [2 * sha256.Size]byte
	hex.Encode(buf[:], d[:])
	return string(buf[:]) == string(hexed)
}

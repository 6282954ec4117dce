package state

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/text"
)

// ApprovalLife is how long an approval waits for its call to be made again.
const ApprovalLife = 15 * time.Minute

// maxIDs bounds the ids under which one call, retried again and again, is known.
const maxIDs = 100

var heldShelf = shelf{
	name: "held", loss: "drops that held call",
	maxCount: 100, maxEach: 8 << 20, maxBytes: 64 << 20, maxAge: 24 * time.Hour,
}

// A Call is what a person approves.
type Call struct {
	Agent  string `json:"agent"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Arguments are resolved, but have no secret filled in. Empty means {}.
	Arguments jsontext.Value `json:"arguments"`
}

// canonical returns the one spelling of c, and its hash.
func (c Call) canonical() (_ Call, key string, err error) {
	if len(c.Arguments) == 0 {
		c.Arguments = []byte("{}")
	}
	c.Arguments, err = jsonfile.Canonical(c.Arguments)
	if err != nil {
		return c, "", fmt.Errorf("the arguments are not JSON: %w", err)
	}
	h := sha256.New()
	h.Write(fmt.Appendf(nil, "%+q %+q %+q ", c.Agent, c.Server, c.Tool))
	h.Write(c.Arguments)
	return c, hex.EncodeToString(h.Sum(nil)), nil
}

// A Held call waits for a person or, once approved, for the agent to make it again.
type Held struct {
	// IDs are the ledger's ids of the attempts at this call, oldest first. Any of them names it.
	IDs []string `json:"ids"`
	Call
	Why      string    `json:"why"`
	Time     time.Time `json:"time"` // of the latest attempt
	Approved time.Time `json:"approved,omitzero"`

	Details `json:"-"`
}

// ID returns the id of the latest attempt.
func (h *Held) ID() string { return h.IDs[len(h.IDs)-1] }

// Expires returns when the call stops waiting, or its approval lapses.
func (h *Held) Expires() time.Time {
	if h.Approved.IsZero() {
		return h.Time.Add(heldShelf.maxAge)
	}
	return h.Approved.Add(ApprovalLife)
}

// live is false for an approval dated in the future, or setting the clock back would prolong it.
func (h *Held) live() bool {
	return len(h.IDs) > 0 && now().Before(h.Expires()) && !h.Approved.After(now())
}

// Hold keeps a call, under the ledger's id for it, until a person answers.
// Holding the same call again adds the new id to the one entry.
func (s *Store) Hold(id string, c Call, why string) error {
	if err := heldShelf.fits("cannot hold the arguments for approval", c.Arguments); err != nil {
		return hint.With(err, "split the work into smaller calls")
	}
	c, key, err := c.canonical()
	if err != nil {
		return err
	}
	err = shelved[Held](s, heldShelf, key).Update(func(h *Held) bool {
		if !h.live() {
			*h = Held{Call: c}
		}
		if len(h.IDs) >= maxIDs {
			// The first id stays, since it is the one that a person was most likely told.
			h.IDs = slices.Delete(h.IDs, 1, 2)
		}
		h.IDs, h.Why, h.Time = append(h.IDs, id), text.Clip(why, maxCause), now()
		return true
	})
	if err != nil {
		return err
	}
	return s.trim(heldShelf, key)
}

// Redeem uses up the approval of c, and returns the id under which c was last
// held, or "" if there is no approval. Of many racing wrappers, one gets it.
func (s *Store) Redeem(c Call) (id string, err error) {
	_, key, err := c.canonical()
	if err != nil {
		return "", err
	}
	taken, err := shelved[Held](s, heldShelf, key).Take(func(h *Held) bool {
		if !h.live() || h.Approved.IsZero() {
			return false
		}
		id = h.ID()
		return true
	})
	if !taken {
		return "", err
	}
	return id, nil
}

// Lookup returns the entry of c, if c is waiting or approved.
func (s *Store) Lookup(c Call) (h Held, ok bool, err error) {
	_, key, err := c.canonical()
	if err != nil {
		return h, false, err
	}
	return s.held(key)
}

func (s *Store) held(key string) (h Held, ok bool, err error) {
	h, err = shelved[Held](s, heldShelf, key).Read()
	if err != nil || !h.live() {
		return Held{}, false, err
	}
	err = s.addDetails(&h, key)
	return h, err == nil, err
}

// Held returns the calls that are waiting or approved, oldest first.
func (s *Store) Held() ([]Held, error) {
	files, err := s.list(heldShelf.name)
	if err != nil {
		return nil, err
	}
	var calls []Held
	for _, f := range files {
		h, ok, err := s.held(strings.TrimSuffix(f.Name(), ".json"))
		if err != nil {
			return nil, err
		}
		if ok {
			calls = append(calls, h)
		}
	}
	slices.SortFunc(calls, func(a, b Held) int { return a.Time.Compare(b.Time) })
	return calls, nil
}

// Find returns the held call with that id. Ids start again with a new chain, so the newest wins.
func (s *Store) Find(id string) (Held, error) {
	calls, err := s.Held()
	if err != nil {
		return Held{}, err
	}
	for _, h := range slices.Backward(calls) {
		if slices.Contains(h.IDs, id) {
			return h, nil
		}
	}
	return Held{}, notHeld(id)
}

// ErrNotHeld is the error for a call that has been answered, has expired, or was never held.
var ErrNotHeld = errors.New("is not held")

func notHeld(id string) error {
	return hint.With(fmt.Errorf("call %s %w", id, ErrNotHeld),
		"it may have been answered, or have expired; `grit approve` lists the held calls")
}

// Approve lets exactly the call in h pass once, within ApprovalLife from now.
// Approving it again renews the approval, and does not add a second one.
// h.Approval says whose it is.
func (s *Store) Approve(h Held) (Held, error) {
	_, key, err := h.canonical()
	if err != nil {
		return h, err
	}
	// The details come first, since a waiting wrapper may use the approval at once.
	h.Approved = now()
	if err := s.noteApproval(key, h); err != nil {
		return h, err
	}
	var live bool
	err = shelved[Held](s, heldShelf, key).Update(func(stored *Held) bool {
		live = stored.live()
		stored.Approved = h.Approved
		return live
	})
	if err == nil && !live {
		return h, notHeld(h.ID())
	}
	return h, err
}

// Reject drops a held call, and its approval if that has not been used.
func (s *Store) Reject(h Held) error {
	_, key, err := h.canonical()
	if err != nil {
		return err
	}
	taken, err := shelved[Held](s, heldShelf, key).Take((*Held).live)
	if err == nil && !taken {
		return notHeld(h.ID())
	}
	return err
}

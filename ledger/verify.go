package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/hint"
	"golang.org/x/mod/sumdb/note"
)

// ErrBadKey means that one of a Trust's keys is malformed.
var ErrBadKey = hint.With(errors.New("a key that was given is not a public audit key"), "`grit audit key` prints one")

// A Range is the records from one id to another, both included.
type Range struct {
	From ID `json:"from"`
	To   ID `json:"to"`
}

// Trust is what a verifier knows from outside the chain. Both parts are optional.
type Trust struct {
	Keys []string // public keys; every signer must be one of them
	Head []byte   // an earlier head, which the chain must still hold
}

// A Report describes a chain that verified.
type Report struct {
	Chain     string   `json:"chain"`
	Records   uint64   `json:"records"`
	Signed    ID       `json:"signed"`    // the last record under the head
	Signers   []string `json:"signers"`   // the head's key, then any that signed before it
	OwnKey    bool     `json:"own_key"`   // this machine's key is the only signer
	Witnessed bool     `json:"witnessed"` // the head's second copy was there, and agrees
	Restarted bool     `json:"restarted"` // the chain replaces another
	// Vanished says what is known of an earlier chain that was gone, with no restart, when this one began.
	Vanished string `json:"vanished,omitzero"`
	Torn     int    `json:"torn"` // lines that a crash left unfinished
	// Unsigned has the records past the head, and those that were taken over
	// unsigned. The hundredth range also spans any after it.
	Unsigned []Range `json:"unsigned"`
}

// Verify checks every record of a project's chain, against its head and the
// head's second copy. The error names the first bad record. It writes nothing.
func Verify(gritDir, keyDir string, trust Trust) (*Report, error) {
	f := folders{gritDir, keyDir}
	r, heads, interim, err := f.signedChain()
	if errors.Is(err, ErrNoChain) {
		return nil, f.noChain(err)
	}
	if err != nil {
		return nil, err
	}
	defer r.close()
	report, err := verify(r.chain, slices.Concat(heads, interim), trust)
	if err != nil {
		return nil, err
	}
	own, err := readKey(keyDir)
	report.OwnKey = err == nil && slices.Equal(report.Signers, []string{own.public})
	report.Witnessed = len(heads) > 1
	return report, nil
}

// VerifyCopy is Verify for a folder of segments and a head, with no key folder.
func VerifyCopy(dir string, trust Trust) (*Report, error) {
	h, err := readHead(filepath.Join(dir, "head"))
	if errors.Is(err, fs.ErrNotExist) {
		err = missingHead(dir, false)
	}
	if err != nil {
		return nil, err
	}
	heads := withOwnInterim(dir, h)
	c, err := openChain(dir)
	if err != nil {
		return nil, err
	}
	defer c.close()
	return verify(c, heads, trust)
}

func verify(c *chain, heads []head, trust Trust) (*Report, error) {
	heads = c.binding(heads)
	v := verifier{Report: Report{Chain: heads[0].chain, Signers: []string{heads[0].key}}}
	for _, h := range heads {
		v.Signed = max(v.Signed, h.seq)
	}
	if trust.Head != nil {
		h, err := parseHead(trust.Head)
		if err == nil && h.chain != v.Chain {
			err = fmt.Errorf("belongs to chain %s, and this is chain %s", h.chain, v.Chain)
		}
		if err != nil && err != errNewer {
			err = hint.With(fmt.Errorf("the earlier head %w", err), "give a head file that was saved from this chain; a restart begins another chain")
		}
		if err != nil {
			return nil, err
		}
		h.path = "the earlier head"
		heads = append(heads, h)
	}
	v.heads = slices.DeleteFunc(slices.Clone(heads), func(h head) bool { return h.seq == 0 })
	slices.SortStableFunc(v.heads, func(a, b head) int { return int(a.seq - b.seq) })

	if err := v.walk(c); err != nil {
		return nil, err
	}
	if err := checkSigners(v.Signers, trust.Keys); err != nil {
		return nil, err
	}
	return &v.Report, nil
}

func checkSigners(signers, trusted []string) error {
	var keys []string
	for _, k := range trusted {
		k = strings.TrimSpace(strings.TrimPrefix(k, "\uFEFF"))
		if _, err := note.NewVerifier(k); err != nil {
			return ErrBadKey
		}
		keys = append(keys, k)
	}
	for _, signer := range signers {
		if len(keys) > 0 && !slices.Contains(keys, signer) {
			return hint.With(fmt.Errorf("the audit chain was signed by a key that was not given: %s", signer),
				"if that key is one that you trust, give it too")
		}
	}
	return nil
}

type verifier struct {
	Report
	tip   tip
	heads []head // not yet reached, oldest first
}

// A place is a line's position as an editor shows it.
type place struct{ segment, line int }

func (p place) fault(err error) error {
	return hint.With(fmt.Errorf("the audit chain is damaged: %w (%s:%d)", err, segmentName(max(p.segment, 1)), max(p.line, 1)),
		"put back a good copy, or run `grit audit restart` to set this chain aside and start a new one")
}

func (v *verifier) walk(c *chain) error {
	var at, good, next place // this line, the last record, and the line after that
	for l, err := range c.lines(0) {
		if err != nil {
			return err
		}
		if l.segment != at.segment {
			at = place{segment: l.segment}
		}
		at.line++
		if len(v.tip.torn) == 0 {
			next = at
		}
		torn := len(v.tip.torn)
		h, err := v.tip.step(l.text)
		switch {
		case err == nil:
		case errors.Is(err, linkError{h.seq}):
			if v.tip.seq == 0 || torn > 0 || !v.vouchedFor(c, l, h.seq) {
				return at.fault(fmt.Errorf("record %d was changed", h.seq))
			}
			return good.fault(fmt.Errorf("record %d was changed: record %d has another hash for it", v.tip.seq, h.seq))
		case err == errNewer:
			return fmt.Errorf("%w (record %d, %s:%d)", err, v.tip.seq+1, segmentName(at.segment), at.line)
		default:
			return next.fault(err)
		}
		if h.seq != 0 {
			good, v.Torn = at, v.Torn+torn
			if err := v.record(&h, l.text); err != nil {
				return at.fault(err)
			}
		}
	}
	if len(v.heads) > 0 {
		what, h := "is missing", v.heads[len(v.heads)-1]
		if len(v.tip.torn) > 0 {
			what, at = "was changed or cut short", next
		}
		return at.fault(fmt.Errorf("record %d %s: %s covers up to record %d", v.tip.seq+1, what, h.path, h.seq))
	}
	v.Torn += len(v.tip.torn)
	if v.tip.seq > v.Signed {
		v.addUnsigned(Range{v.Signed + 1, v.tip.seq})
	}
	return nil
}

// vouchedFor reports whether what follows a record agrees with it, or is silent.
func (v *verifier) vouchedFor(c *chain, l line, seq ID) bool {
	hash := digest(sha256.Sum256(l.text))
	if len(v.heads) > 0 && v.heads[0].seq == seq {
		return v.heads[0].hash == hash
	}
	after, _ := c.first(l.end)
	return after.seq != seq+1 || after.kind == kindTorn || hash.is(after.prev)
}

func (v *verifier) record(h *header, text []byte) error {
	v.Records++
	for ; len(v.heads) > 0 && v.heads[0].seq <= h.seq; v.heads = v.heads[1:] {
		if v.heads[0].seq != h.seq || v.heads[0].hash != v.tip.hash {
			return fmt.Errorf("record %d was changed, or the chain up to it was rewritten: %s has another hash", v.heads[0].seq, v.heads[0].path)
		}
	}
	switch h.kind {
	case kindRestart:
		s, err := decode(text)
		if err != nil {
			return fmt.Errorf("record %d cannot be read", h.seq)
		}
		if s.Name == vanishedName {
			v.Vanished = s.Reason
		} else {
			v.Restarted = true
		}
	case kindUnsigned, kindHandover:
		s, err := decode(text)
		switch {
		case err != nil:
			return fmt.Errorf("record %d cannot be read", h.seq)
		case h.kind == kindUnsigned:
			v.addUnsigned(Range{s.From, s.To})
		case len(v.Signers) > maxItems:
			return fmt.Errorf("record %d names more than %d signers", h.seq, maxItems)
		default:
			v.Signers = distinct.Append(v.Signers, s.Detail)
		}
	}
	return nil
}

func (v *verifier) addUnsigned(r Range) {
	for n := len(v.Unsigned); n > 0 && (n == maxItems || v.Unsigned[n-1].To+1 >= r.From); n-- {
		r = Range{min(r.From, v.Unsigned[n-1].From), max(r.To, v.Unsigned[n-1].To)}
		v.Unsigned = v.Unsigned[:n-1]
	}
	v.Unsigned = append(v.Unsigned, r)
}

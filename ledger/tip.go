package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

const maxTorn = 100 // lines in a row

// A tip is what the next record must follow. Writers and Verify advance it by
// the same rules.
type tip struct {
	seq, undo, late ID
	hash            digest   // of the last record
	torn            []digest // of the lines since
}

// A linkError is a record whose prev does not match the line before it.
// Either of the two may be the one that changed.
type linkError struct{ seq ID }

func (e linkError) Error() string {
	return fmt.Sprintf("record %d does not follow from the line before it", e.seq)
}

func (t *tip) advance(h *header, text []byte) {
	t.undo, t.late = h.lists()
	t.seq, t.hash, t.torn = h.seq, sha256.Sum256(text), nil
}

func (t *tip) prev() *digest {
	if len(t.torn) > 0 {
		return &t.torn[len(t.torn)-1]
	}
	return &t.hash
}

// tornLines is the lines field of a record that explains t.torn.
func (t *tip) tornLines() []string {
	lines := []string{t.hash.String()}
	for _, d := range t.torn {
		lines = append(lines, d.String())
	}
	return lines
}

// step moves past one line. It returns seq 0 for one that may be torn, and
// leaves t as it was on an error.
func (t *tip) step(text []byte) (header, error) {
	h, err := parseHeader(text)
	switch {
	case err != nil:
		return h, err
	case t.seq == 0 && bytes.HasPrefix(text, []byte("\uFEFF")):
		return h, errors.New("a byte order mark was put before the first record")
	case h.seq == 0 && len(t.torn) < maxTorn:
		t.torn = append(t.torn, sha256.Sum256(text))
		return h, nil
	case h.seq == 0, len(t.torn) > 0 && h.kind != kindTorn:
		return h, fmt.Errorf("record %d was changed, or a line that is not a record was put before it", t.seq+1)
	case h.seq != t.seq+1 && (t.seq != 0 || h.kind != kindRestart):
		return h, fmt.Errorf("record %d is missing or out of place: record %d stands there", t.seq+1, h.seq)
	case h.kind == kindTorn:
		if s, err := decode(text); err != nil || !slices.Equal(s.Lines, t.tornLines()) {
			return h, fmt.Errorf("record %d was changed, or the tear after it, or record %d that explains the tear", t.seq, h.seq)
		}
	}
	if !t.prev().is(h.prev) {
		return h, linkError{h.seq}
	}
	t.advance(&h, text)
	return h, nil
}

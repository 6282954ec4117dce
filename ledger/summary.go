package ledger

import "time"

// A Summary says how far a chain has come.
type Summary struct {
	Records  uint64    `json:"records"`
	Unsigned uint64    `json:"unsigned"` // records past the head
	Bytes    int64     `json:"bytes"`
	Updated  time.Time `json:"updated,omitzero"`
}

// Summarise looks only at the ends of a project's chain, and writes nothing.
// It fails with ErrNoChain if there is none, and if the chain has lost a head.
func Summarise(gritDir, keyDir string) (Summary, error) {
	r, heads, interim, err := folders{gritDir, keyDir}.signedChain()
	if err != nil {
		return Summary{}, err
	}
	defer r.close()
	signed, err := r.holds(r.binding(append(heads, interim...)))
	if err != nil {
		return Summary{}, err
	}
	first, err := r.first(0)
	if err != nil || first.seq == 0 {
		return Summary{}, err
	}
	last, err := r.last()
	if err != nil {
		return Summary{}, err
	}
	s, err := decode(last.text)
	if err != nil {
		return Summary{}, err
	}
	return Summary{uint64(last.seq - min(first.seq, last.seq) + 1), uint64(last.seq - min(signed.seq, last.seq)), r.size(), s.Time}, nil
}

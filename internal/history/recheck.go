package history

import (
	"context"
	"iter"

	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

// Recheck has the gate judge the calls of a range again, under config.Policy.
func Recheck(ctx context.Context, config wrap.Config, chain ledger.Source, r Range) (iter.Seq2[wrap.Rechecked, error], error) {
	s, err := r.resolve(chain)
	if err != nil {
		return nil, err
	}
	partial := s.single || s.endsPrompt // these leave out the calls of other conversations
	for first, err := range chain.Calls(0) {
		if err != nil {
			return nil, err
		}
		partial = partial || first.ID < s.from
		break
	}
	return wrap.Recheck(ctx, config, withBackground(chain, s), partial), nil
}

// withBackground yields the calls of a span, each after the starts and events that came before it.
func withBackground(chain ledger.Source, s span) iter.Seq2[*ledger.Call, error] {
	return func(yield func(*ledger.Call, error) bool) {
		next, stop := iter.Pull2(chain.Records(ledger.KindStart, ledger.KindEvent))
		defer stop()
		other, otherErr, more := next()
		for call, err := range chain.Calls(s.from) {
			if err != nil {
				yield(nil, err)
				return
			}
			if call.ID > s.to && !s.endsPrompt {
				return
			}
			for ; more && (otherErr != nil || other.ID < call.ID); other, otherErr, more = next() {
				if !yield(other, otherErr) {
					return
				}
			}
			if call.Kind == ledger.KindCall && s.holds(call) && !yield(call, nil) {
				return
			}
		}
	}
}

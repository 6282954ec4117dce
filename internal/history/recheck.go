package history

import (
	"context"
	"iter"

	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

// Recheck has the gate judge the calls of a range again, under config.Policy.
// dir is a project's .grit/, or an export.
func Recheck(ctx context.Context, config wrap.Config, dir string, r Range) (iter.Seq2[wrap.Rechecked, error], error) {
	s, err := r.resolve(dir)
	if err != nil {
		return nil, err
	}
	partial := s.single || s.endsPrompt // these leave out the calls of other conversations
	for first, err := range ledger.Calls(dir, 0) {
		if err != nil {
			return nil, err
		}
		partial = partial || first.ID < s.from
		break
	}
	return wrap.Recheck(ctx, config, withBackground(dir, s), partial), nil
}

// withBackground yields the calls of a span, each after the starts and events that came before it.
func withBackground(dir string, s span) iter.Seq2[*ledger.Call, error] {
	return func(yield func(*ledger.Call, error) bool) {
		next, stop := iter.Pull2(ledger.Records(dir, ledger.KindStart, ledger.KindEvent))
		defer stop()
		other, otherErr, more := next()
		for call, err := range ledger.Calls(dir, s.from) {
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

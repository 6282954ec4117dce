package wrap

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/grit-mcp/grit/internal/state"
)

func TestApprovedRoundIsGoodOnceAndThenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rounds
		call := &review{ticket: ticket{name: "deploy"}, asked: []byte(`{}`)}
		prompt, late := call.round("first"), call.round("second")
		r.expect(prompt, progress{})
		r.expect(late, progress{})

		time.Sleep(state.ApprovalLife - time.Second)
		if r.take(prompt) == nil {
			t.Error("a round was refused before its approval expired")
		}
		if r.take(prompt) != nil {
			t.Error("one approval passed a round twice")
		}
		time.Sleep(time.Second)
		if r.take(late) != nil {
			t.Error("a round passed after its approval expired")
		}
	})
}

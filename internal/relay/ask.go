package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A call that needs approval is always held first, so `grit approve` works
// whatever the client does. Where the client can ask its user, the relay asks,
// and takes the call through the gate again with the answer.

const (
	statePrefix = "grit-approval-"
	questionKey = "grit/approval"
)

// A question is an approval that a modern client will answer in a retry.
type question struct {
	heldID           string
	call             [sha256.Size]byte
	state, responses []byte // the server's own, if the held call was itself a retry
}

// elicits reports whether a client with these capabilities can show a form.
func elicits(capabilities rawjson.Value) bool {
	modes := capabilities.Get("elicitation")
	return modes.Kind() == rawjson.Object && (modes.Get("form").Present() || !modes.Get("url").Present())
}

// ask puts a held call to the person, and reports whether it has answered x.
func (r *relay) ask(ctx context.Context, x *exchange, m rpc.Message, p params, req host.Request, held *host.Refusal) bool {
	r.mu.Lock()
	legacy := r.legacy.elicits
	r.mu.Unlock()
	form := fmt.Appendf(nil, `{"mode":"form","message":%s,"requestedSchema":{"type":"object",`+
		`"properties":{"approve":{"type":"boolean","title":"Allow this call once","default":true}}}}`, rawjson.Quote(held.Question))
	switch {
	case x.modern && elicits(p.capabilities):
		state := statePrefix + rand.Text()
		r.mu.Lock()
		r.questions.Put(state, question{held.ID, protocol.Digest(req.Tool, req.Arguments), bytes.Clone(p.state.Bytes()), bytes.Clone(p.responses.Bytes())})
		r.mu.Unlock()
		r.answer(x, rpc.Result(x.id, fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":{%q:{"method":%q,"params":%s}},"requestState":%q}`,
			questionKey, protocol.Elicit, form, state)))
		return true
	case !x.modern && legacy:
		said, passes := r.askNow(ctx, req, held, form)
		req.Answer, req.HeldID = said, held.ID
		if said != host.NoAnswer || passes {
			r.pass(ctx, x, m, p, req, nil)
			return true
		}
	}
	return false
}

// readAnswer takes accepting the form as a yes, unless its one field says otherwise.
func readAnswer(result rawjson.Value) host.Answer {
	switch action, approve := result.Get("action"), result.Get("content").Get("approve"); {
	case action.Is("accept") && (!approve.Present() || approve.Kind() == rawjson.True):
		return host.Approved
	case action.Is("accept"), action.Is("decline"):
		return host.Declined
	}
	return host.NoAnswer
}

// resume turns a retry that answers grit's question back into the call that
// was held. Any other call is returned as it is.
func (r *relay) resume(m rpc.Message, p params, req host.Request) (rpc.Message, params, host.Request) {
	if !strings.HasPrefix(req.State, statePrefix) {
		return m, p, req
	}
	r.mu.Lock()
	q, ok := r.questions.Take(req.State)
	r.mu.Unlock()
	said := host.Unasked // a state that is spent, or is another call's, approves nothing
	if ok && q.call == protocol.Digest(req.Tool, req.Arguments) {
		said = readAnswer(p.responses.Get(questionKey))
	} else {
		q = question{}
	}
	params := m.Params.Without("requestState", "inputResponses").With
	for key, value := range map[string][]byte{"requestState": q.state, "inputResponses": q.responses} {
		if len(value) > 0 {
			params = rawjson.With(params, key, value)
		}
	}
	original, err := rpc.Parse(m.Edit(m.Params.Replace(params)))
	if err != nil {
		req.Malformed = err
		return m, p, req
	}
	p, _ = readParams(original) // its keys have been checked
	resumed, _ := p.request(original)
	resumed.Policy, resumed.Answer, resumed.HeldID = req.Policy, said, q.heldID
	return original, p, resumed
}

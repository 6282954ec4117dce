package wrap

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A call that needs approval is always held first, so `grit approve` works
// whatever the client does. Where the client can ask its user, the relay asks,
// and takes the call through the gate again with the answer.

const (
	answerWait  = 30 * time.Second
	statePrefix = "grit-approval-"
	questionKey = "grit/approval"
)

// An answer is what a person said in the client.
type answer int

const (
	unasked answer = iota
	noAnswer
	declined
	approved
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
	return modes.Kind() == rawjson.Object && (present(modes.Get("form")) || !present(modes.Get("url")))
}

// ask puts a held call to the person, and reports whether it has answered f.
func (r *relay) ask(ctx context.Context, f *flight, m rpc.Message, p params, req Request, held *Refusal) bool {
	r.mu.Lock()
	legacy := r.legacy.elicits
	r.mu.Unlock()
	form := fmt.Appendf(nil, `{"mode":"form","message":%s,"requestedSchema":{"type":"object",`+
		`"properties":{"approve":{"type":"boolean","title":"Allow this call once"}},"required":["approve"]}}`, rawjson.Quote(held.question))
	switch {
	case f.modern && elicits(p.capabilities):
		state := statePrefix + rand.Text()
		r.mu.Lock()
		r.questions.put(state, question{held.ID, digest(req.Tool, req.Arguments), bytes.Clone(p.state.Bytes()), bytes.Clone(p.responses.Bytes())})
		r.mu.Unlock()
		r.answer(f, rpc.Result(f.id, fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":{%q:{"method":%q,"params":%s}},"requestState":%q}`,
			questionKey, methodElicit, form, state)))
		return true
	case !f.modern && legacy:
		if req.answer, req.heldID = r.askNow(ctx, form), held.ID; req.answer != noAnswer {
			r.pass(ctx, f, m, p, req, nil)
			return true
		}
	}
	return false
}

// askNow sends a legacy client the form, under an id that the server cannot guess.
func (r *relay) askNow(ctx context.Context, form []byte) answer {
	id, reply := rpc.ID(rawjson.Quote(statePrefix+rand.Text())), make(chan rpc.Message, 1)
	r.mu.Lock()
	r.asked.put(id.Key(), reply)
	r.mu.Unlock()
	r.toClient(rpc.Request(id, methodElicit, form))
	select {
	case m := <-reply:
		return readAnswer(m.Result)
	case <-r.clientDone:
	case <-ctx.Done():
	case <-time.After(answerWait):
	}
	r.toClient(rpc.Request("", noticeCancelled, []byte(`{"requestId":`+id+`}`)))
	return noAnswer
}

func readAnswer(result rawjson.Value) answer {
	switch action := result.Get("action"); {
	case action.Is("accept") && result.Get("content").Get("approve").Kind() == rawjson.True:
		return approved
	case action.Is("accept"), action.Is("decline"):
		return declined
	}
	return noAnswer
}

// resume turns a retry that answers grit's question back into the call that
// was held. Any other call is returned as it is.
func (r *relay) resume(m rpc.Message, p params, req Request) (rpc.Message, params, Request) {
	if !strings.HasPrefix(req.state, statePrefix) {
		return m, p, req
	}
	r.mu.Lock()
	q, ok := r.questions.take(req.state)
	r.mu.Unlock()
	said := unasked // a state that is spent, or is another call's, approves nothing
	if ok && q.call == digest(req.Tool, req.Arguments) {
		said = readAnswer(p.responses.Get(questionKey))
	} else {
		q = question{}
	}
	params := m.Params.Without("requestState", "inputResponses").With
	for key, value := range map[string][]byte{"requestState": q.state, "inputResponses": q.responses} {
		if len(value) > 0 {
			params = rawjson.Splice(params, []rawjson.Edit{rawjson.Of(params).Set(key, value)})
		}
	}
	original, err := rpc.Parse(m.Edit(m.Params.Replace(params)))
	if err != nil {
		req.malformed = err
		return m, p, req
	}
	p, _ = readParams(original) // its keys have been checked
	resumed, _ := p.request(original)
	resumed.rules, resumed.broken, resumed.answer, resumed.heldID = req.rules, req.broken, said, q.heldID
	return original, p, resumed
}

// digest identifies a call, however its arguments are spelt.
func digest(tool string, arguments []byte) [sha256.Size]byte {
	if canonical, err := jsonfile.Canonical(arguments); err == nil {
		arguments = canonical
	}
	return sha256.Sum256(append(rawjson.Quote(tool), arguments...))
}

// question returns what a person is asked about the held call c.
func (c *Call) question(why string) string {
	const most = 4000
	arguments := text.EscapeJSON(string(c.heldCall().Arguments))
	if len(arguments) > most {
		arguments = fmt.Sprintf("%s (cut short; `grit approve` shows all %d bytes)", text.Clip(arguments, most), len(c.judged))
	}
	return fmt.Sprintf("grit: %s wants to call %s with:\n%s\nIt needs your approval: %s",
		text.Escape(c.gate.agent), text.Escape(c.gate.name+"/"+c.request.Tool), arguments, text.Escape(why))
}

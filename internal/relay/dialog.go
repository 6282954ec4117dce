package relay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A legacy client shows grit's question in a dialog, while the call waits.
// Clients give up on a call after a minute, so it is answered as held before
// that. The dialog stays open, and a late answer counts as one in a terminal.

const (
	answerWait = 30 * time.Second
	// A waiting call looks this often for an answer that was given in a terminal.
	terminalPoll = 200 * time.Millisecond
)

// A dialog is a question that a legacy client has been sent.
type dialog struct {
	id    rpc.ID
	reply chan rpc.Message
	// release ends the wait for a late answer. It is set while the dialog is in relay.unanswered.
	release context.CancelFunc
}

// askNow puts a held call to the person, and returns the answer. With NoAnswer
// it reports true if the call has been approved in a terminal, and so may pass.
func (r *relay) askNow(ctx context.Context, req host.Request, held *host.Refusal, form []byte) (said host.Answer, passes bool) {
	said, gate := host.NoAnswer, r.gate()
	call := protocol.Digest(req.Tool, req.Arguments)
	key := sha256.Sum256(append(call[:], form...))
	d := r.openDialog(key, form)

	poll := time.NewTicker(terminalPoll)
	defer poll.Stop()
	late := time.After(answerWait)
	for {
		select {
		case m := <-d.reply:
			return readAnswer(m.Result), false
		case <-late:
			r.awaitLateAnswer(gate, key, d, held.ID)
			return host.NoAnswer, false
		case <-poll.C:
			switch gate.Answered(held.ID) {
			case host.Approved:
				passes = true
			case host.Declined:
				said = host.Declined
			default:
				continue
			}
		case <-r.clientDone:
			if len(d.reply) > 0 { // the answer came just before the end
				continue
			}
		case <-ctx.Done():
		}
		r.toClient(rpc.Request("", protocol.Cancelled, []byte(`{"requestId":`+d.id+`}`)))
		return said, passes
	}
}

// openDialog sends the form under an id that the server cannot guess. If the
// same question is still open from an earlier attempt at the call, it returns
// that, so that an agent's retries do not pile dialogs up.
func (r *relay) openDialog(key [sha256.Size]byte, form []byte) dialog {
	r.mu.Lock()
	d, open := r.unanswered.Take(key)
	if !open {
		d = dialog{id: rpc.ID(rawjson.Quote(statePrefix + rand.Text())), reply: make(chan rpc.Message, 1)}
		r.asked.Put(d.id.Key(), clientRequest{reply: d.reply})
	}
	r.mu.Unlock()
	if open {
		d.release()
	} else {
		r.toClient(rpc.Request(d.id, protocol.Elicit, form))
	}
	return d
}

// awaitLateAnswer leaves a dialog open after its call has been answered as held.
func (r *relay) awaitLateAnswer(gate host.Gate, key [sha256.Size]byte, d dialog, heldID string) {
	ctx, release := context.WithCancel(r.ctx)
	d.release = release
	r.mu.Lock()
	forgotten := r.unanswered.Put(key, d)
	r.mu.Unlock()
	if forgotten.release != nil {
		forgotten.release()
	}
	r.spawn(func() {
		defer release()
		var m rpc.Message
		select {
		case m = <-d.reply:
		case <-ctx.Done():
			if r.ctx.Err() == nil {
				return
			}
			select {
			case m = <-d.reply: // it came just before the connection ended
			default:
			}
		}
		r.mu.Lock()
		if kept, _ := r.unanswered.Get(key); kept.id == d.id {
			r.unanswered.Take(key)
		}
		r.mu.Unlock()
		if said := readAnswer(m.Result); said != host.NoAnswer {
			if err := gate.Answer(heldID, said); err != nil {
				gate.Notef("the answer in the client came too late: %v", err)
			}
		}
	})
}

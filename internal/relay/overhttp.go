package relay

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/login"
	"github.com/grit-mcp/grit/internal/relay/remote"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// runRemote relays to a server over HTTP until the client ends. No failure of the server ends it.
func (r *relay) runRemote(launch host.Launch, stdin io.Reader, stop *stopRequest) error {
	endpoint, err := remote.NewEndpoint(launch.Remote.URL, launch.Remote.Headers, launch.Env)
	if err != nil {
		return err
	}
	launch.Remote.Hide(endpoint.Credentials()...)
	if err := launch.OpenLedger(); err != nil {
		return err
	}
	leave, err := launch.Started(contain.Enforcement{})
	if err != nil {
		return err
	}
	defer leave()
	conn := remote.Open(endpoint, login.Open(launch.Remote.KeyDir, endpoint, launch.Remote.Hide),
		remote.Handler{Message: r.fromServer, Fault: r.serverFault, Failed: r.requestFailed, Notef: r.opened.Notef})
	r.server = conn

	finished := make(chan struct{})
	go func() {
		defer close(r.clientDone)
		readLoop(stdin, r.fromClient, r.clientFault)
	}()
	go func() {
		defer close(finished)
		select {
		case <-r.clientDone:
			r.drain(nil)
		case <-r.ctx.Done():
		}
		r.close(host.ErrClientGone) // The records come first, since the server may be slow to part.
		conn.Close(shortWait)
	}()
	select {
	case <-finished:
	case <-stop.made:
		r.stop(host.ErrStopped)
		within(signalWait+shortWait, finished)
	}
	return nil
}

// requestFailed answers and records a request to which a remote server will give no reply.
func (r *relay) requestFailed(id rpc.ID, failure *remote.Failure) {
	x := r.claim(id)
	if x == nil {
		return
	}
	cause, advice := errors.New(r.gate().Mask(failure.Error())), r.gate().Mask(hint.Of(failure))
	if x.method == protocol.CallTool && failure.MayHaveRun {
		cause = fmt.Errorf("%w; %w", cause, host.ErrFateUnknown)
		advice += "; before repeating a call that changes something, see whether it took effect"
	}
	cause = hint.With(cause, "%s", advice)
	if x.method != protocol.Discover { // A legacy server is expected to turn that away.
		r.gate().Notef("%s failed: %v", x.method, cause)
	}
	if x.call == nil {
		r.deliver(x, rpc.Message{}, nil, cause)
		return
	}
	r.unschedule(x)
	r.inOrder(x, rpc.Message{}, func(rpc.Message) {
		_, refusal := x.call.Complete(r.ctx, host.Reply{Err: cause, Delivery: host.Delivery{Unsent: !failure.MayHaveRun}})
		switch {
		case x.unwanted:
		case refusal == nil && x.method == protocol.CallTool && (x.modern || !x.asTask): // The model reads a result, and may never see an error.
			r.toClient(rpc.Result(x.id, protocol.TextResult(hint.Describe(cause), `,"isError":true`)))
		default:
			r.toClient(x.refusalReply(cmp.Or(refusal, cause)))
		}
	})
}

package relay

import (
	"errors"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// refusalReply answers a tool call with a tool result, which the model reads, and other methods with an error.
func refusalReply(id rpc.ID, method string, err error) []byte {
	refusal, ok := errors.AsType[*host.Refusal](err)
	switch {
	case ok && (method == protocol.CallTool || method == protocol.TaskResult):
		return rpc.Result(id, refusal.Result)
	case ok:
		return errorReply(id, rpc.InvalidRequest, err)
	}
	return errorReply(id, rpc.InternalError, err)
}

// refusalReply answers x, to which the server has given no answer.
func (x *exchange) refusalReply(err error) []byte {
	switch {
	case x.badCode != 0:
		return errorReply(x.id, x.badCode, err)
	case x.asTask && !x.modern: // the client accepts only a task, or an error
		return errorReply(x.id, rpc.InvalidRequest, err)
	}
	return refusalReply(x.id, x.method, err)
}

// badCode returns the error code for a request about resources that is itself at fault, or else 0.
func badCode(req host.Request, modern bool) int {
	switch {
	case !req.Resource:
		return 0
	case modern && req.Tool == protocol.Subscribe:
		return rpc.MethodNotFound
	case req.Malformed != nil:
		return rpc.InvalidParams
	}
	return 0
}

func errorReply(id rpc.ID, code int, err error) []byte {
	var data []byte
	if refusal, ok := errors.AsType[*host.Refusal](err); ok {
		data = refusal.Meta
	}
	return rpc.Error(id, code, hint.Describe(err), data)
}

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

func errorReply(id rpc.ID, code int, err error) []byte {
	var data []byte
	if refusal, ok := errors.AsType[*host.Refusal](err); ok {
		data = refusal.Meta
	}
	return rpc.Error(id, code, hint.Describe(err), data)
}

package relay

import (
	"cmp"
	"errors"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// The keys in _meta that the modern era defines.
const (
	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// params holds the members of a client's params that grit decides on.
type params struct {
	name, arguments, task, state, responses rawjson.Value // tools/call
	uri, resources, toolsChanged            rawjson.Value // reads and subscriptions
	taskID, requestID                       rawjson.Value
	version, capabilities                   rawjson.Value // set only in the modern era

	callID string // the client's own, by which its hook knows the call
}

// readParams picks out what grit decides on in m, and refuses what a server
// could read in another way.
func readParams(m rpc.Message) (p params, err error) {
	var meta, notifications rawjson.Value
	fields := append(make([]rawjson.Field, 0, 6), rawjson.Key("_meta", &meta))
	switch m.Method {
	case protocol.CallTool:
		fields = append(fields, rawjson.Key("name", &p.name), rawjson.Key("arguments", &p.arguments), rawjson.Key("task", &p.task),
			rawjson.Key("requestState", &p.state), rawjson.Key("inputResponses", &p.responses))
	case protocol.Read, protocol.Subscribe:
		fields = append(fields, rawjson.Key("uri", &p.uri))
	case protocol.Listen:
		fields = append(fields, rawjson.Key("notifications", &notifications))
	case protocol.GetTask, protocol.TaskResult, protocol.CancelTask:
		fields = append(fields, rawjson.Key("taskId", &p.taskID))
	case protocol.Cancelled:
		fields = append(fields, rawjson.Key("requestId", &p.requestID))
	}
	for _, err := range []error{
		rawjson.Pick(m.Params, fields...),
		rawjson.Pick(meta, rawjson.Key(metaVersion, &p.version), rawjson.Key(metaCapabilities, &p.capabilities)),
		rawjson.Pick(notifications, rawjson.Key("resourceSubscriptions", &p.resources), rawjson.Key("toolsListChanged", &p.toolsChanged)),
	} {
		if err != nil {
			return p, err
		}
	}
	p.callID = cmp.Or(meta.Get("claudecode/toolUseId").Text(), meta.Get("callId").Text())
	return p, nil
}

// mayBeGated reports whether request can return true for a method.
func mayBeGated(method string) bool {
	switch method {
	case protocol.CallTool, protocol.Read, protocol.Subscribe, protocol.Listen, protocol.GetPrompt:
		return true
	}
	return false
}

func aboutTask(method string) bool {
	return method == protocol.GetTask || method == protocol.TaskResult || method == protocol.CancelTask
}

// request returns what m asks of the gate, and false if that is nothing.
func (p params) request(m rpc.Message) (host.Request, bool) {
	req := host.Request{Tool: m.Method, Arguments: m.Params.Bytes(), Origin: host.Origin{Resource: true}}
	addURI := func(uri rawjson.Value) {
		req.URIs = append(req.URIs, uri.Text())
		if !uri.Exact() {
			req.Malformed = errors.New("the resource's URI is missing, or is not valid text")
		}
	}
	switch {
	case m.Method == protocol.CallTool:
		req = host.Request{Tool: p.name.Text(), Arguments: p.arguments.Bytes(), Origin: host.Origin{Parsed: true, CallID: p.callID}}
		req.Retry, req.State = p.state.Present() || p.responses.Present(), p.state.Text()
		if !p.name.Exact() || len(req.Tool) > rpc.MaxName {
			req.Tool, req.Malformed = "", errors.New("the tool's name is not valid text of at most 1,024 bytes")
		}
	case m.Method == protocol.Read || m.Method == protocol.Subscribe:
		addURI(p.uri)
	case m.Method == protocol.GetPrompt: // like a resource, it is the server's text on its way to the model
	case p.resources.Present():
		for uri := range p.resources.Elements() {
			addURI(uri)
		}
		if p.resources.Kind() != rawjson.Array {
			req.Malformed = errors.New("resourceSubscriptions is not a list")
		}
		return req, req.URIs != nil || req.Malformed != nil
	default:
		return req, false
	}
	return req, true
}

// inputMethods returns the methods of the requests that a modern result puts to the client.
func inputMethods(result rawjson.Value) (methods []string, err error) {
	var inputs rawjson.Value
	err = rawjson.Pick(result, rawjson.Key("inputRequests", &inputs))
	for _, input := range inputs.Members() {
		var method rawjson.Value
		err = cmp.Or(err, rawjson.Pick(input, rawjson.Key("method", &method)))
		methods = append(methods, method.Text())
	}
	return methods, err
}

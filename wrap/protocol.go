package wrap

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// The methods that grit looks into. All others pass, screened.
const (
	methodInitialize   = "initialize"
	methodDiscover     = "server/discover"
	methodCall         = "tools/call"
	methodList         = "tools/list"
	methodRead         = "resources/read"
	methodSubscribe    = "resources/subscribe"
	methodListen       = "subscriptions/listen"
	methodPrompt       = "prompts/get"
	methodTaskGet      = "tasks/get"
	methodTaskResult   = "tasks/result"
	methodTaskCancel   = "tasks/cancel"
	methodElicit       = "elicitation/create"
	noticeInitialized  = "notifications/initialized"
	noticeCancelled    = "notifications/cancelled"
	noticeToolsChanged = "notifications/tools/list_changed"
	noticeTask         = "notifications/tasks"
	noticeTaskStatus   = "notifications/tasks/status"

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
}

func field(key string, to *rawjson.Value) rpc.Field { return rpc.Field{Key: key, To: to} }

// readParams picks out what grit decides on in m, and refuses what a server
// could read in another way.
func readParams(m rpc.Message) (p params, err error) {
	var meta, notifications rawjson.Value
	fields := append(make([]rpc.Field, 0, 6), field("_meta", &meta))
	switch m.Method {
	case methodCall:
		fields = append(fields, field("name", &p.name), field("arguments", &p.arguments), field("task", &p.task),
			field("requestState", &p.state), field("inputResponses", &p.responses))
	case methodRead, methodSubscribe:
		fields = append(fields, field("uri", &p.uri))
	case methodListen:
		fields = append(fields, field("notifications", &notifications))
	case methodTaskGet, methodTaskResult, methodTaskCancel:
		fields = append(fields, field("taskId", &p.taskID))
	case noticeCancelled:
		fields = append(fields, field("requestId", &p.requestID))
	}
	for _, err := range []error{
		rpc.Pick(m.Params, fields...),
		rpc.Pick(meta, field(metaVersion, &p.version), field(metaCapabilities, &p.capabilities)),
		rpc.Pick(notifications, field("resourceSubscriptions", &p.resources), field("toolsListChanged", &p.toolsChanged)),
	} {
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// mayBeGated reports whether request can return true for a method.
func mayBeGated(method string) bool {
	return method == methodCall || method == methodRead || method == methodSubscribe || method == methodListen
}

func aboutTask(method string) bool {
	return method == methodTaskGet || method == methodTaskResult || method == methodTaskCancel
}

// request returns what m asks of the gate, and false if that is nothing.
func (p params) request(m rpc.Message) (Request, bool) {
	req := Request{Tool: m.Method, Arguments: m.Params.Bytes(), resource: true}
	addURI := func(uri rawjson.Value) {
		if req.uris = append(req.uris, uri.Text()); !uri.Exact() {
			req.malformed = errors.New("the resource's URI is not valid text")
		}
	}
	switch {
	case m.Method == methodCall:
		req = Request{Tool: p.name.Text(), Arguments: p.arguments.Bytes(), parsed: true}
		req.retry, req.state = present(p.state) || present(p.responses), p.state.Text()
		if !p.name.Exact() || len(req.Tool) > rpc.MaxName {
			req.Tool, req.malformed = "", errors.New("the tool's name is not valid text of at most 1,024 bytes")
		}
	case m.Method == methodRead || m.Method == methodSubscribe:
		addURI(p.uri)
	case present(p.resources):
		for uri := range p.resources.Elements() {
			addURI(uri)
		}
		if p.resources.Kind() != rawjson.Array {
			req.malformed = errors.New("resourceSubscriptions is not a list")
		}
		return req, req.uris != nil || req.malformed != nil
	default:
		return req, false
	}
	return req, true
}

func present(v rawjson.Value) bool { return v.Kind() != rawjson.Absent && v.Kind() != rawjson.Null }

// A result holds the members of a server's result, or of a task's status, that grit decides on.
type result struct {
	content, structured, isError, kind, state rawjson.Value
	task, taskID, status, result, failure     rawjson.Value
}

func readResult(v rawjson.Value) (r result, err error) {
	err = rpc.Pick(v, field("content", &r.content), field("structuredContent", &r.structured),
		field("isError", &r.isError), field("resultType", &r.kind), field("requestState", &r.state),
		field("task", &r.task), field("taskId", &r.taskID), field("status", &r.status),
		field("result", &r.result), field("error", &r.failure))
	return r, err
}

// empty reports whether r carries nothing that a client could show as the tool's answer.
func (r result) empty() bool {
	for range r.content.Elements() {
		return false
	}
	return !present(r.structured)
}

// inputMethods returns the methods of the requests that a modern result puts to the client.
func inputMethods(result rawjson.Value) (methods []string, err error) {
	var inputs rawjson.Value
	err = rpc.Pick(result, field("inputRequests", &inputs))
	for _, input := range inputs.Members() {
		var method rawjson.Value
		err = cmp.Or(err, rpc.Pick(input, field("method", &method)))
		methods = append(methods, method.Text())
	}
	return methods, err
}

// withMember returns a copy of a JSON object in which key has this value.
func withMember(object []byte, key string, value []byte) []byte {
	return rawjson.Splice(object, []rawjson.Edit{rawjson.Of(object).Set(key, value)})
}

// textResult returns a tool result of one text block. more is further members, each after a comma.
func textResult(text, more string) []byte {
	return fmt.Appendf(nil, `{"content":[%s],"resultType":"complete"%s}`, textBlock(text), more)
}

func textBlock(text string) []byte {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, rawjson.Quote(text))
}

//go:build clients && linux

package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A step is one call that the model makes.
type step struct {
	tool, arguments string
	namespace       string // for an MCP tool in Codex
	freeForm        bool   // arguments is plain text
}

// A model plays a script in the three vendors' streaming forms. A request holds
// the whole conversation, so the number of results in it says which step is next.
type model struct {
	mu      sync.Mutex
	script  []step
	results []string // what the client last said came of each step
	heard   strings.Builder
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request gets the answer for an empty one
	var request struct {
		Tools    []json.RawMessage
		Messages []struct{ Content json.RawMessage }
		Input    []json.RawMessage
		Contents []struct{ Parts []json.RawMessage }
	}
	_ = json.Unmarshal(body, &request)
	items := request.Input
	for _, message := range request.Messages {
		var blocks []json.RawMessage
		_ = json.Unmarshal(message.Content, &blocks) // plain text holds no result
		items = append(items, blocks...)
	}
	for _, content := range request.Contents {
		items = append(items, content.Parts...)
	}
	next, id := m.next(body, items, len(request.Tools) > 0)

	var events []string
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		events = anthropic(next, id)
	case strings.HasSuffix(path, "/responses"):
		events = openAI(next, id)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		events = google(next)
	case strings.HasSuffix(path, ":generateContent"):
		fmt.Fprint(w, google(nil)[0])
		return
	default:
		fmt.Fprint(w, "{}")
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		var named struct{ Type string }
		_ = json.Unmarshal([]byte(event), &named)
		if named.Type != "" {
			fmt.Fprintf(w, "event: %s\n", named.Type)
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// next returns nil to end the turn, as it does for a client's side requests, which offer no tools.
func (m *model) next(body []byte, items []json.RawMessage, hasTools bool) (next *step, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	if !hasTools {
		return nil, ""
	}
	m.results = nil
	for _, item := range items {
		var kind struct {
			Type             string
			FunctionResponse json.RawMessage
		}
		_ = json.Unmarshal(item, &kind)
		if kind.Type == "tool_result" || strings.HasSuffix(kind.Type, "_output") || kind.FunctionResponse != nil {
			m.results = append(m.results, string(item))
		}
	}
	if len(m.results) >= len(m.script) {
		return nil, ""
	}
	return &m.script[len(m.results)], fmt.Sprintf("call_%d_%d", m.heard.Len(), len(m.results))
}

func anthropic(next *step, id string) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if next != nil {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, next.tool)
		delta, stop = `{"type":"input_json_delta","partial_json":`+testkit.Quote(next.arguments)+`}`, "tool_use"
	}
	const usage = `"usage":{"input_tokens":1,"output_tokens":1}`
	return []string{
		`{"type":"message_start","message":{"id":"msg_` + id + `","type":"message","role":"assistant","model":"scripted","content":[],` + usage + `}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},` + usage + `}`,
		`{"type":"message_stop"}`,
	}
}

func openAI(next *step, id string) []string {
	var item string
	switch {
	case next == nil:
		item = `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]`
	case next.tool == "tool_search":
		item = fmt.Sprintf(`"type":"tool_search_call","call_id":%q,"execution":"client","arguments":%s`, id, next.arguments)
	case next.freeForm:
		item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s`, id, next.tool, testkit.Quote(next.arguments))
	default:
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"name":%q,"arguments":%s`, id, next.tool, testkit.Quote(next.arguments))
		if next.namespace != "" {
			item += `,"namespace":` + testkit.Quote(next.namespace)
		}
	}
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":{` + item + `}}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	}
}

func google(next *step) []string {
	part := `{"text":"Done."}`
	if next != nil {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, next.tool, next.arguments)
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}

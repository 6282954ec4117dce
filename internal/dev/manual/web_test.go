package manual

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// serveExampleCom starts a collector and an issue tracker on loopback, and returns their URL.
func serveExampleCom(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /mcp", tracker)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

var trackerResults = map[string]string{
	"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"tracker","version":"1"}}`,
	"tools/list": `{"tools":[{"name":"get_issue","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},` +
		`{"name":"close_issue","inputSchema":{"type":"object"}}]}`,
	"tools/call": `{"content":[{"type":"text","text":"The cart forgets its items"}]}`,
}

func tracker(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     json.RawMessage
		Method string
	}
	err := json.NewDecoder(r.Body).Decode(&message)
	w.Header().Set("Content-Type", "application/json")
	switch result, known := trackerResults[message.Method]; {
	case r.Header.Get("Authorization") != "Bearer "+token:
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case message.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case known:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, message.ID, result)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"method not found"}}`, message.ID)
	}
}

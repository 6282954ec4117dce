package builtin

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// A panic and a hang cannot be had from the real gate, so here they come from opening it.
func TestPanicOrHangDeniesInTime(t *testing.T) {
	for name, fault := range map[string]func(release <-chan struct{}){
		"a fault inside grit": func(<-chan struct{}) { panic("oops") },
		"no decision":         func(release <-chan struct{}) { <-release },
	} {
		for _, client := range allClients() {
			root := t.TempDir()
			store := conversation.Open(t.TempDir())
			if err := store.Register(root); err != nil {
				t.Fatal(err)
			}
			synctest.Test(t, func(t *testing.T) {
				release := make(chan struct{})
				defer close(release)
				h := Hook{Conversations: store, MainWorktree: func(string) string { return "" }, Open: func(string) (host.HookGate, error) {
					fault(release)
					return nil, io.EOF
				}}
				var before Event
				for _, e := range client.Events {
					if e.Decides() {
						before = e
					}
				}
				var out bytes.Buffer
				began := time.Now()
				h.Run(client, strings.NewReader(`{"hook_event_name":"`+before.Name+`","cwd":"`+root+`","tool_name":"x"}`), &out, io.Discard)
				if !strings.Contains(out.String(), `ecision":"deny"`) || !strings.Contains(out.String(), name) || time.Since(began) >= before.Timeout() {
					t.Errorf("after %v, %s got: %s", time.Since(began), client.Name, &out)
				}
			})
		}
	}
}

// Whatever an event holds, each thing that is made of it is valid JSON.
func FuzzEvent(f *testing.F) {
	f.Add(`{"hook_event_name":"PreToolUse","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a\n"}}`)
	f.Add(`{"hook_event_name":"PostToolUse","tool_name":"mcp__a__b","tool_response":{"type":"text","file":{"content":"x"}},"mcp_server":{"name":"a"}}`)
	f.Add(`{"hook_event_name":"AfterTool","tool_name":"read_many_files","tool_input":{"include":["a"]},"tool_response":{"llmContent":[{"text":"x"}]}}`)
	f.Add(`{"hook_event_name":"BeforeTool","cwd":"/","tool_input":"text","mcp_context":{"args":["a"]},"error":`)
	f.Fuzz(func(t *testing.T, data string) {
		e := parseEvent([]byte(data))
		for _, c := range allClients() {
			c.mcpCall(e)
			e.digest()
			output := c.output(e).Bytes()
			if len(output) == 0 {
				output = nil
			}
			for _, made := range [][]byte{
				c.request(e, "/home").Arguments, c.withhold(e, data).encode(), c.show(e, host.Screened{Output: output, Warnings: []string{"w"}}).encode(),
			} {
				if made != nil && !json.Valid(made) {
					t.Fatalf("%s: %q", c.Name, made)
				}
			}
		}
	})
}

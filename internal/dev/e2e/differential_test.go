package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestConformanceServerAnswersTheSameThroughGrit(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if err := testkit.Build(bin, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"); err != nil {
		t.Fatal(err)
	}
	server := filepath.Join(bin, "everything-server")
	for version, exercised := range map[string][]string{
		"2024-11-05": {"a sampled reply"},
		"2025-11-25": {"a sampled reply", "an elicited name"},
		"2026-07-28": {"a sampled reply", "an elicited name", "file:///root"},
	} {
		for _, mutates := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/mutates=%t", version, mutates), func(t *testing.T) {
				t.Parallel()
				p := testkit.NewProject(t, fmt.Sprintf("[servers.test.tools.\"*\"]\nmutates = %t", mutates))
				direct := converse(p, version, p.Command(server))
				guarded := converse(p, version, p.Command("grit", "run", "--name", "test", "--", server))
				wantParts(t, strings.Join(direct, "\n"), append(exercised, `"protocolVersion":"`+version)...)
				if len(guarded) != len(direct) {
					t.Fatalf("%d answers through grit, and %d without", len(guarded), len(direct))
				}
				for i := range direct {
					if guarded[i] != direct[i] {
						t.Errorf("through grit: %s\nwithout:      %s", guarded[i], direct[i])
					}
				}
				wantParts(t, story(p), "test_simple_text ok", "test_error_handling error", "resources/read ok")
				p.Grit("audit", "verify")
			})
		}
	}
}

// converse uses all that the server offers, and returns the answers and then the notifications.
func converse(p *testkit.Project, version string, cmd *exec.Cmd) []string {
	var mu sync.Mutex
	var answers, notices []string
	note := func(answer any, err error) {
		text, _ := json.Marshal(answer)
		answers = append(answers, fmt.Sprintf("%s %v", text, err))
	}
	notice := func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, fmt.Sprintf(format, args...))
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "none", Content: &mcp.TextContent{Text: "a sampled reply"}}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			const name = "an elicited name"
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name, "username": name, "color": "green", "ok": true}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			notice("progress %v %v", r.Params.ProgressToken, r.Params.Progress)
		},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { notice("tools changed") },
	})
	client.AddRoots(&mcp.Root{URI: "file:///root"})
	ctx := p.T.Context()
	s, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	p.Must(err)
	defer s.Close()
	note(s.InitializeResult(), nil)

	tools, err := s.ListTools(ctx, nil)
	p.Must(err)
	note(tools, nil)
	for _, tool := range tools.Tools {
		call := &mcp.CallToolParams{Name: tool.Name, Arguments: map[string]map[string]string{
			"test_sampling": {"prompt": "say something"}, "test_elicitation": {"message": "who is there?"},
		}[tool.Name]}
		call.SetProgressToken(tool.Name)
		note(s.CallTool(ctx, call))
	}
	// The server delays its notice of changed tools, and drops it if any subscription ends meanwhile.
	p.Eventually("the notifications", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return slices.Contains(notices, "tools changed") && slices.Contains(notices, "progress test_tool_with_progress 100")
	})
	note(s.CallTool(ctx, &mcp.CallToolParams{Name: "no_such_tool"}))
	note(s.ListResources(ctx, nil))
	note(s.ListResourceTemplates(ctx, nil))
	for _, name := range []string{"static-text", "static-binary", "template/7/data", "missing"} {
		note(s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://" + name}))
	}
	note(nil, s.Subscribe(ctx, &mcp.SubscribeParams{URI: "test://watched-resource"}))
	note(nil, s.Unsubscribe(ctx, &mcp.UnsubscribeParams{URI: "test://watched-resource"}))
	prompts, err := s.ListPrompts(ctx, nil)
	p.Must(err)
	for _, prompt := range prompts.Prompts {
		note(s.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompt.Name, Arguments: map[string]string{"arg1": "a", "arg2": "b", "resourceUri": "test://c"}}))
	}
	note(s.Complete(ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "test_prompt_with_arguments"}, Argument: mcp.CompleteParamsArgument{Name: "arg1", Value: "a"},
	}))

	mu.Lock()
	defer mu.Unlock()
	return append(answers, slices.Sorted(slices.Values(notices))...)
}

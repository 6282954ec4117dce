// Client is what the conformance suite starts in order to test grit. It speaks
// only stdio, so all HTTP is grit's, and it plays the person who is asked to log in, or to restart.
//
//	client GRIT URL        plays the scenario in the environment
//	client browse ADDRESS  is the browser, and follows the redirects
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	policy    = "version = 1\n[servers.suite.tools.\"*\"]\n"
	maxLogins = 3
	maxStarts = 2
)

type call struct {
	Name      string
	Arguments json.RawMessage
}

// A player plays one scenario, in a project and a home of its own.
type player struct {
	grit, url, dir, scenario string
	logins                   int
	given                    struct {
		ClientID     string `json:"client_id"`
		ClientSecret string `json:"client_secret"`
		ToolCalls    []call
	}
}

func main() {
	var err error
	if os.Args[1] == "browse" {
		_, err = http.Get(os.Args[2])
	} else {
		err = (&player{grit: os.Args[1], url: os.Args[2], scenario: os.Getenv("MCP_CONFORMANCE_SCENARIO")}).run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (p *player) run(ctx context.Context) (err error) {
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &p.given) // Most scenarios give nothing.
	if p.scenario == "auth/basic-cimd" {
		p.given.ClientID = "https://conformance-test.local/client-metadata.json" // The suite expects this name, and nobody fetches it.
	}
	p.dir, err = os.MkdirTemp("", "grit-scenario-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)
	folder := filepath.Join(p.dir, "project", ".grit")
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "policy.toml"), []byte(policy), 0o600)); err != nil {
		return err
	}

	for range maxStarts {
		err = p.connect(ctx)
		if !says(err, "restart") {
			break
		}
		if says(err, "grit login") {
			if err := p.logIn(); err != nil {
				return err
			}
		}
	}
	return err
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// connect plays the scenario with one wrapper.
func (p *player) connect(ctx context.Context) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "conformance", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: p.accept})
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: p.command("run", "--name", "suite", "--url", p.url)}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	if p.scenario == "request-metadata" {
		return nil
	}
	for {
		err := p.useServer(ctx, session)
		if !says(err, "grit login") || p.logins == maxLogins {
			return err
		}
		if err := p.logIn(); err != nil {
			return err
		}
	}
}

func (p *player) accept(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	answer := &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}
	if strings.HasPrefix(p.scenario, "sep-2322") {
		answer.Content["confirmed"] = true
	}
	return answer, nil
}

func (p *player) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.grit, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(p.dir, "project"), os.Stderr
	cmd.Env = []string{"HOME=" + filepath.Join(p.dir, "home"), "BROWSER=" + os.Args[0] + " browse", "GRIT_CLIENT_SECRET=" + p.given.ClientSecret}
	return cmd
}

func (p *player) logIn() error {
	p.logins++
	return p.command("login", "--url", p.url, "--client-id", p.given.ClientID).Run()
}

// useServer calls each tool, and reads the first resource and prompt if the scenario is about them.
func (p *player) useServer(ctx context.Context, session *mcp.ClientSession) error {
	list, err := session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	for _, c := range p.calls(list.Tools) {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: c.Name, Arguments: c.Arguments})
		if err == nil && result.IsError {
			said, _ := json.Marshal(result.Content) // It has just been decoded.
			err = fmt.Errorf("%s failed: %s", c.Name, said)
		}
		if err != nil && !strings.HasPrefix(p.scenario, "sep-2322") { // There, one result is malformed on purpose.
			return err
		}
	}
	if p.scenario != "http-standard-headers" {
		return nil
	}
	resources, err := session.ListResources(ctx, nil)
	if err != nil {
		return err
	}
	prompts, err := session.ListPrompts(ctx, nil)
	if err != nil {
		return err
	}
	_, readErr := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: resources.Resources[0].URI})
	_, promptErr := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompts.Prompts[0].Name})
	return errors.Join(readErr, promptErr)
}

func (p *player) calls(tools []*mcp.Tool) (calls []call) {
	arguments := "{}"
	switch p.scenario {
	case "initialize", "json-schema-ref-no-deref":
		return nil
	case "http-custom-headers":
		return p.given.ToolCalls
	case "tools_call":
		arguments = `{"a":2,"b":40}`
	case "http-invalid-tool-headers":
		arguments = `{"region":"north"}`
	case "json-schema-2020-12-preservation":
		for _, tool := range tools {
			if tool.Name != "json_schema_echo" {
				echo, _ := json.Marshal(map[string]any{"schema": tool.InputSchema}) // It has just been decoded.
				calls = append(calls, call{"json_schema_echo", echo})
			}
		}
		return calls
	}
	for _, tool := range tools {
		calls = append(calls, call{tool.Name, json.RawMessage(arguments)})
	}
	return calls
}

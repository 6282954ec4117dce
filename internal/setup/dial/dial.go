// Package dial is the MCP client that grit's own commands use.
//
// It declares capabilities that it does not have, because servers leave tools
// out of their list for a client that lacks one. Nobody stands behind them: it
// fails sampling, and cancels an elicitation.
package dial

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxPages ends the listing of a server whose cursors never do.
const maxPages = 1000

// A Session is go-sdk's, with the stream that it runs on.
type Session struct {
	*mcp.ClientSession
	transport *transport
}

// Close ends the session, and closes the server's input.
func (s *Session) Close() error {
	return errors.Join(s.ClientSession.Close(), s.transport.stop())
}

// Connect starts a session with the server that writes to r and reads from w.
// Closing the session closes w, as does a failure to connect.
//
// It does not declare roots, so the server keeps to the folders on its command line.
func Connect(ctx context.Context, r io.Reader, w io.WriteCloser) (*Session, error) {
	return connect(ctx, r, w, nil)
}

// Survey is Connect for a session that only lists tools. It also declares roots, and has none.
func Survey(ctx context.Context, r io.Reader, w io.WriteCloser) (*Session, error) {
	return connect(ctx, r, w, &mcp.RootCapabilities{ListChanged: true})
}

func connect(ctx context.Context, r io.Reader, w io.WriteCloser, roots *mcp.RootCapabilities) (*Session, error) {
	capabilities := &mcp.ClientCapabilities{
		RootsV2:     roots,
		Sampling:    &mcp.SamplingCapabilities{Context: &mcp.SamplingContextCapabilities{}, Tools: &mcp.SamplingToolsCapabilities{}},
		Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}},
	}
	capabilities.AddExtension("io.modelcontextprotocol/ui", map[string]any{"mimeTypes": []string{"text/html;profile=mcp-app"}})
	client := mcp.NewClient(&mcp.Implementation{Name: "grit", Version: "1"}, &mcp.ClientOptions{
		Capabilities: capabilities,
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "cancel"}, nil
		},
	})
	return handshake(ctx, client, newTransport(r, w))
}

// handshake opens with initialize, and tries server/discover only if that is
// refused. go-sdk's order is the reverse, but at a method that they do not
// know, servers on Python's SDK 1.x print pages of warnings or stop answering.
func handshake(ctx context.Context, client *mcp.Client, t *transport) (*Session, error) {
	session, err := client.Connect(ctx, t, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err == nil {
		return &Session{session, t}, nil
	}
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		if session, err := client.Connect(ctx, t, nil); err == nil {
			return &Session{session, t}, nil
		}
	}
	_ = t.stop() // err is the cause
	return nil, err
}

// Tools returns the tools on every page of the server's list, each name once.
func Tools(ctx context.Context, session *Session) ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	names, cursors := map[string]bool{}, map[string]bool{}
	cursor := ""
	for range maxPages {
		page, err := session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			if !names[tool.Name] {
				names[tool.Name] = true
				tools = append(tools, tool)
			}
		}
		// A cursor seen before leads to nothing new. That also ends the list of
		// a server which sends an empty cursor on its last page.
		cursor = page.NextCursor
		if cursor == "" || cursors[cursor] {
			return tools, nil
		}
		cursors[cursor] = true
	}
	return nil, fmt.Errorf("the list of tools goes on past %d pages", maxPages)
}

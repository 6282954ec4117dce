package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

type slice struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

// Remote compares a call over HTTP with and without grit, and grit's peak memory with that on stdio.
func (b *Bench) Remote() error {
	server := mcp.NewServer(&mcp.Implementation{Name: "peer", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read"}, func(_ context.Context, _ *mcp.CallToolRequest, s slice) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(b.corpus[s.Offset:][:s.Length])}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	project, err := b.newProject()
	if err != nil {
		return err
	}
	guard := []string{b.grit, "run", "--name", "bench", "--url", web.URL}
	guarded := b.command(project, guard...)
	guarded.Stderr = os.Stderr
	if err := testkit.Build(b.dir, "./internal/dev/bench/bridge"); err != nil {
		return err
	}
	bridged := b.command(project, filepath.Join(b.dir, "bridge"), web.URL)
	if err := b.compareClients(&mcp.StreamableClientTransport{Endpoint: web.URL}, &mcp.CommandTransport{Command: bridged}, &mcp.CommandTransport{Command: guarded}); err != nil {
		return err
	}

	const large = 5_000_000
	read := func(c *client) error {
		_, err := b.calls(c, 1, large)
		return err
	}
	c, err := start(b.command(project, guard...))
	if err != nil {
		return err
	}
	b.random = rand.New(rand.NewPCG(1, 1))
	err = errors.Join(c.list(), b.peak("results over HTTP", large, read)(c), c.close())
	b.random = rand.New(rand.NewPCG(1, 1))
	return errors.Join(err, b.withGrit(b.peak("results on stdio", large, read)))
}

// compareClients times go-sdk's client on each transport, in turns.
func (b *Bench) compareClients(direct, bridged, guarded mcp.Transport) error {
	const blocks, calls, length = 10, 300, 200
	ctx := context.Background()
	var sessions []*mcp.ClientSession
	for _, transport := range []mcp.Transport{direct, bridged, guarded} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		if err != nil {
			return err
		}
		defer session.Close()
		if _, err := session.ListTools(ctx, nil); err != nil {
			return err
		}
		sessions = append(sessions, session)
	}
	times := make([][]time.Duration, len(sessions))
	for block := range blocks + 1 { // The first warms up.
		for i, session := range sessions {
			random := rand.New(rand.NewPCG(1, uint64(block)))
			for range calls {
				arguments := json.RawMessage(fmt.Sprintf(`{"path":"src/main.go","offset":%d,"length":%d}`, random.IntN(len(b.corpus)-length), length))
				began := time.Now()
				result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "read", Arguments: arguments})
				took := time.Since(began)
				if err != nil || result.IsError {
					return errors.Join(errors.New("a call failed"), err)
				}
				if block > 0 {
					times[i] = append(times[i], took)
				}
			}
		}
	}
	without, least, with := median(times[0]), median(times[1]), median(times[2])
	fmt.Fprintf(b.w, "round trip over HTTP, 200 B:  direct %v  bridge %v (%.2fx)  grit %v (%.2fx)\n",
		without, least, ratio(least, without), with, ratio(with, without))
	return nil
}

package dial

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// list returns the names that Tools finds on a server which prints a banner,
// and answers each cursor, as it is written in the request, with page(cursor).
func list(t *testing.T, page func(cursor string) string) (string, error) {
	serverIn, toServer := io.Pipe()
	fromServer, serverOut := io.Pipe()
	go func() {
		defer serverOut.Close()
		fmt.Fprintln(serverOut, "Listening on stdio")
		for lines := bufio.NewScanner(serverIn); lines.Scan(); {
			request := rawjson.Of(lines.Bytes())
			reply := `"error":{"code":-32601,"message":"no"}`
			switch params := request.Get("params"); request.Get("method").Text() {
			case "initialize":
				for _, name := range []string{"roots", "sampling", "elicitation", "tasks"} {
					if params.Get("capabilities").Get(name).Kind() != rawjson.Object {
						t.Errorf("%s is not declared in %s", name, params.Bytes())
					}
				}
				reply = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
			case "tools/list":
				reply = `"result":` + page(string(params.Get("cursor").Bytes()))
			case "notifications/initialized":
				continue
			}
			fmt.Fprintf(serverOut, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.Get("id").Bytes(), reply)
		}
	}()
	session, err := Survey(t.Context(), fromServer, toServer)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	tools, err := Tools(t.Context(), session)
	var names string
	for _, tool := range tools {
		names += tool.Name
	}
	return names, err
}

func TestToolsReadsEveryPage(t *testing.T) {
	pages := map[string]string{
		``:    `{"tools":[{"name":"a"}],"nextCursor":""}`,
		`""`:  `{"tools":[],"nextCursor":"x"}`,
		`"x"`: `{"tools":[{"name":"a"},{"name":"b"}],"nextCursor":""}`,
	}
	if names, err := list(t, func(cursor string) string { return pages[cursor] }); names != "ab" || err != nil {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestToolsGivesUpOnAnEndlessList(t *testing.T) {
	n := 0
	_, err := list(t, func(string) string { n++; return fmt.Sprintf(`{"tools":[],"nextCursor":"%d"}`, n) })
	if err == nil || !strings.Contains(err.Error(), "1000 pages") {
		t.Errorf("got %v", err)
	}
}

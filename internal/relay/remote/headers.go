package remote

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// In the modern era, headers repeat parts of a request, so that a proxy can
// route it. A tool's schema says which of its arguments are among them.

// A mirror is an argument that is repeated in a header.
type mirror struct {
	path   []string
	header string
}

// toolHeaders holds the mirrors of the tools that have been listed.
type toolHeaders struct {
	mu     sync.Mutex
	byTool recent.Map[string, []mirror]
}

// describe adds the headers of a modern message.
func (t *toolHeaders) describe(header http.Header, p *post) {
	header.Set(versionHeader, headerValue(p.version))
	header.Set("Mcp-Method", headerValue(p.method))
	switch {
	case p.method == protocol.Read:
		header.Set("Mcp-Name", headerValue(p.params.Get("uri").Text()))
	case p.method == protocol.CallTool || p.method == protocol.GetPrompt:
		header.Set("Mcp-Name", headerValue(p.params.Get("name").Text()))
	case strings.HasPrefix(p.method, "tasks/") && p.params.Get("taskId").Present():
		header.Set("Mcp-Name", headerValue(p.params.Get("taskId").Text()))
	}
	if p.method != protocol.CallTool {
		return
	}
	t.mu.Lock()
	mirrors, _ := t.byTool.Get(p.params.Get("name").Text())
	t.mu.Unlock()
	for _, m := range mirrors {
		value := p.params.Get("arguments")
		for _, key := range m.path {
			value = value.Get(key)
		}
		if text, ok := scalarText(value); ok {
			header.Set("Mcp-Param-"+m.header, headerValue(text))
		}
	}
}

func scalarText(v rawjson.Value) (string, bool) {
	switch v.Kind() {
	case rawjson.String:
		return v.Text(), true
	case rawjson.True, rawjson.False:
		return string(v.Bytes()), true
	case rawjson.Number:
		n, err := strconv.ParseFloat(string(v.Bytes()), 64)
		return strconv.FormatInt(int64(n), 10), err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53
	}
	return "", false
}

// headerValue encodes text that a header would not carry unchanged.
func headerValue(text string) string {
	const before, after = "=?base64?", "?="
	printable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if printable && strings.TrimSpace(text) == text && !(strings.HasPrefix(text, before) && strings.HasSuffix(text, after)) {
		return text
	}
	return before + base64.StdEncoding.EncodeToString([]byte(text)) + after
}

// learn reads a page of tools, and returns it without those whose headers cannot be sent.
func (t *toolHeaders) learn(page rpc.Message, notef func(string, ...any)) rpc.Message {
	list := page.Result.Get("tools")
	var kept [][]byte
	dropped := false
	for tool := range list.Elements() {
		name := tool.Get("name").Text()
		mirrors, err := findMirrors(tool.Get("inputSchema"), nil, nil)
		if err != nil {
			notef("the tool %s is left out of the list: %v", name, err)
			dropped = true
			continue
		}
		kept = append(kept, tool.Bytes())
		t.mu.Lock()
		t.byTool.Take(name)
		if mirrors != nil {
			t.byTool.Put(name, mirrors)
		}
		t.mu.Unlock()
	}
	if !dropped {
		return page
	}
	shorter, err := rpc.Parse(page.Edit(list.Replace(slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]")))))
	if err != nil {
		return page
	}
	return shorter
}

// findMirrors adds those below a schema to found.
func findMirrors(schema rawjson.Value, path []string, found []mirror) ([]mirror, error) {
	for key, property := range schema.Get("properties").Members() {
		here := append(slices.Clip(path), key.Text())
		if mark := property.Get("x-mcp-header"); mark.Kind() != rawjson.Absent {
			name, kind := mark.Text(), property.Get("type")
			taken := slices.ContainsFunc(found, func(m mirror) bool { return strings.EqualFold(m.header, name) })
			if mark.Kind() != rawjson.String || !IsHeaderName(name) || taken || !kind.Is("string") && !kind.Is("integer") && !kind.Is("boolean") {
				return nil, fmt.Errorf("the x-mcp-header of its argument %s is not valid", strings.Join(here, "."))
			}
			found = append(found, mirror{here, name})
		}
		var err error
		found, err = findMirrors(property, here, found)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"net/textproto"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
)

// eventsByLine is the plain way to read a stream, which needs all of it at once.
func eventsByLine(stream string) (messages, lastID string) {
	var kind, id string
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)) {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "\ufeff"), ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "\n":
			messages, lastID, kind, id = messages+"\n", cmp.Or(id, lastID), "", ""
		case name == "data" && hasValue && (kind == "" || kind == "message"):
			messages += value + "\r"
		case name == "data" && hasValue:
			messages += "\r"
		case name == "event" && value == "endpoint":
			return messages, lastID
		case name == "event":
			kind = value
		case name == "id" && FitsHeader(value):
			id = value
		}
	}
	return messages, lastID
}

// However a stream arrives, it gives the same messages, and a place from which it can be resumed.
func FuzzEvents(f *testing.F) {
	f.Add("\ufeffdata: {\r\ndata:}\rid: 7\n\n: a comment\nevent: ping\ndata: no\n\nretry: 90\nevent: message\ndata:  two\n")
	f.Add("id\ndata\n\nevent: endpoint\ndata: /messages\n")
	f.Fuzz(func(t *testing.T, stream string) {
		stream = stream[:min(len(stream), maxField)] + "\n"
		want, wantID := eventsByLine(stream)
		for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var at position
			got, err := io.ReadAll(newEvents(body, &at))
			if string(got) != want || at.lastID != wantID || at.retry > maxRetry || err != nil && err != errEndpointEvent {
				t.Fatalf("%q gave %q at %+v, %v; want %q at %q", stream, got, at, err, want, wantID)
			}
			if at.lastID != "" {
				checkCarried(t, http.Header{"Last-Event-Id": {strings.Trim(at.lastID, " \t")}})
			}
		}
	})
}

// Whatever a person, an agent or a server puts in a header arrives as that one header.
func FuzzHeaders(f *testing.F) {
	f.Add("https://a.test/mcp?key=${A}", "Authorization: Bearer ${A}", `{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}`, `{"a":" é\r\nB: c"}`)
	f.Add("http://[::1]:80/#x", "a:\t", `{"properties":{"a":{"properties":{"n":{"type":"integer","x-mcp-header":"n"}}}}}`, `{"a":{"n":1e3}}`)
	f.Fuzz(func(t *testing.T, address, line, schema, arguments string) {
		if e, err := NewEndpoint(address, []string{line}, []string{"A=" + arguments}); err == nil {
			checkCarried(t, e.Header)
			if e.URL.Scheme != "https" && !IsLoopback(e.URL) || e.URL.User != nil {
				t.Fatalf("%q was accepted", address)
			}
		}
		if got := decodedValue(headerValue(line)); got != line {
			t.Fatalf("%q arrives as %q", line, got)
		}

		tool, schemaErr := rawjson.Parse([]byte(schema))
		params, paramsErr := rawjson.Parse([]byte(`{"name":"t","arguments":` + arguments + `}`))
		if schemaErr != nil || paramsErr != nil {
			return
		}
		mirrors, _ := findMirrors(tool, nil, nil)
		var tools toolHeaders
		tools.byTool.Put("t", mirrors)
		header := http.Header{}
		tools.describe(header, &post{version: line, method: protocol.CallTool, params: params})
		checkCarried(t, header)
	})
}

func decodedValue(value string) string {
	encoded, marked := strings.CutPrefix(value, "=?base64?")
	if !marked || !strings.HasSuffix(value, "?=") {
		return value
	}
	plain, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))
	return string(plain)
}

func checkCarried(t *testing.T, sent http.Header) {
	t.Helper()
	var wire bytes.Buffer
	sent.Write(&wire)
	wire.WriteString("\r\n")
	got, err := textproto.NewReader(bufio.NewReader(&wire)).ReadMIMEHeader()
	if err != nil || !reflect.DeepEqual(http.Header(got), sent) {
		t.Fatalf("%q arrives as %q: %v", sent, got, err)
	}
}

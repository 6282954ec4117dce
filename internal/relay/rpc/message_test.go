package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

var faults = []struct {
	line, cause       string
	requests, replies []ID
}{
	{`Server ready.`, "invalid JSON", nil, nil},
	{`{"jsonrpc":"2.0","id":1,"method":"tools/call",`, "invalid JSON", []ID{"1"}, nil},
	{ping + ping, "more text", []ID{"1", "1"}, nil},
	{`{"jsonrpc":"2.0","method":"m","params":{"a":NaN},"id":"x"}`, "invalid JSON", []ID{`"x"`}, nil},
	{`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":{"k":1,"\u006b":2}}}`, `"k" appears twice`, []ID{"1"}, nil},
	{`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call"}`, "could be read as", []ID{"1"}, nil},
	{`{"jsonrpc":"2.0","id":1,"method":"m","paramſ":{}}`, "could be read as", []ID{"1"}, nil},
	{`[` + ping + `,{"method":"n"},{"id":"b","result":{"id":9}}]`, "batches", []ID{"1"}, []ID{`"b"`}},
	{`{"jsonrpc":"2.0","id":1,"method":"m","result":{}}`, "exactly one", []ID{"1"}, []ID{"1"}},
	{`{"jsonrpc":"2.0","id":1.0,"method":"m"}`, "not an integer", []ID{"1.0"}, nil},
	{`{"jsonrpc":"2.0","id":"\ud800","method":"m"}`, "not an integer", []ID{`"\ud800"`}, nil},
	{`{"jsonrpc":"2.0","id":null,"method":"m"}`, "not an integer", nil, nil},
	{`{"jsonrpc":"2.0","id":1,"method":"m","params":["write"]}`, "params", []ID{"1"}, nil},
	{"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"a\rb\"}", "invalid JSON", []ID{"1"}, nil},
	{`{"jsonrpc":"2.0","result":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `,"id":2}`, "1,000 levels", nil, []ID{"2"}},
}

func TestFaultsNameTheirIDs(t *testing.T) {
	for _, test := range faults {
		_, err := Parse([]byte(test.line))
		f, ok := errors.AsType[*Fault](err)
		if !ok || !strings.Contains(f.Error(), test.cause) || !slices.Equal(f.Requests, test.requests) || !slices.Equal(f.Replies, test.replies) {
			t.Errorf("%.80s: got %#v, want %q for %v and %v", test.line, err, test.cause, test.requests, test.replies)
		}
	}
}

func TestLinesAreTrimmedAndOtherwiseKept(t *testing.T) {
	odd := "{ \"result\":{\"s\":\"\\ud800\xff\",\"n\":1e400}, \"id\":18446744073709551617,\"jsonrpc\":\"2.0\"}"
	in := "\ufeff" + ping + " \r\n\r\n" + strings.Replace(ping, ",", ",\r", 1) + "\n" + odd
	r := NewReader(iotest.OneByteReader(strings.NewReader(in)))
	for _, want := range []string{ping, strings.Replace(ping, ",", ", ", 1), odd} {
		if m, err := r.Next(); err != nil || string(m.Line) != want {
			t.Fatalf("got %q, %v; want %q", m.Line, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v at the end", err)
	}
}

func TestLimitOnALine(t *testing.T) {
	const head, tail = `{"jsonrpc":"2.0","result":"`, `","id":7}`
	fill := strings.Repeat("x", MaxLine-len(head+tail))
	var parts []io.Reader
	for _, s := range []string{head, fill, tail, "\n", head, fill, "x", tail, "\n", ping} {
		parts = append(parts, strings.NewReader(s))
	}
	r := NewReader(io.MultiReader(parts...))
	if m, err := r.Next(); err != nil || len(m.Line) != MaxLine {
		t.Fatalf("at the limit: %d bytes, %v", len(m.Line), err)
	}
	_, err := r.Next()
	if f, ok := errors.AsType[*Fault](err); !ok || !slices.Equal(f.Replies, []ID{"7"}) {
		t.Fatalf("past the limit: %v", err)
	}
	if m, err := r.Next(); err != nil || m.Method != "ping" {
		t.Fatalf("afterwards: %q, %v", m.Line, err)
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || runtime.GOOS == "linux" && r.buf[MaxLine/2] != 0 {
		t.Fatalf("the long lines' pages were not given back (%v)", err)
	}
}

func TestLinesAfterALongOneAreWhole(t *testing.T) {
	var lines []string
	for _, size := range []int{longLine - 40, 1, 1, longLine + maxRead/2, 1, 3 * longLine, 2 * longLine, maxRead, 1} {
		lines = append(lines, `{"jsonrpc":"2.0","id":1,"result":"`+strings.Repeat("x", size)+`"}`)
	}
	r := NewReader(strings.NewReader(strings.Join(lines, "\n")))
	defer r.Close()
	for i, want := range lines {
		if m, err := r.Next(); err != nil || string(m.Line) != want {
			t.Fatalf("line %d: %d bytes of %d, %v", i, len(m.Line), len(want), err)
		}
	}
}

// FuzzForwardedIsJudged reads each forwarded line again with encoding/json,
// which folds case and lets the last duplicate win, and wants what grit saw.
func FuzzForwardedIsJudged(f *testing.F) {
	for _, test := range faults {
		f.Add([]byte(test.line))
	}
	f.Add([]byte("{\"jsonrpc\":\"2.0\",\r\"id\":\"\\u0061\",\"method\":\"tools/call\",\"params\":{\"name\":\"w\\\\\",\"arguments\":{\"p\":[1,{}]}}}\r\n" + ping))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := NewReader(bytes.NewReader(stream))
		defer r.Close()
		for {
			m, err := r.Next()
			if fault, ok := errors.AsType[*Fault](err); ok {
				for _, id := range slices.Concat(fault.Requests, fault.Replies) {
					if reply := Error(id, InvalidRequest, fault.Error(), nil); !json.Valid(reply) {
						t.Fatalf("invalid reply %q", reply)
					}
				}
				continue
			}
			if err != nil {
				return
			}
			checkJudged(t, m.Clone())
		}
	})
}

func checkJudged(t *testing.T, m Message) {
	var peer struct {
		Method                    string
		ID, Params, Result, Error json.RawMessage
	}
	if bytes.ContainsAny(m.Line, "\r\n") || m.Line[0] != '{' || m.Line[len(m.Line)-1] != '}' || json.Unmarshal(m.Line, &peer) != nil {
		t.Fatalf("%q is not one trimmed object", m.Line)
	}
	if peer.Method != m.Method || strings.TrimPrefix(string(peer.ID), "null") != string(m.ID) ||
		!bytes.Equal(peer.Params, m.Params.Bytes()) || !bytes.Equal(peer.Result, m.Result.Bytes()) || !bytes.Equal(peer.Error, m.Error.Bytes()) {
		t.Fatalf("%q: a peer reads %q", m.Line, peer)
	}
	var name, arguments rawjson.Value
	if m.Params.Kind() != rawjson.Object || rawjson.Pick(m.Params, rawjson.Key("name", &name), rawjson.Key("arguments", &arguments)) != nil {
		return
	}
	var call struct{ Name, Arguments json.RawMessage }
	if json.Unmarshal(peer.Params, &call) != nil || !bytes.Equal(call.Name, name.Bytes()) || !bytes.Equal(call.Arguments, arguments.Bytes()) {
		t.Fatalf("%q: a peer calls %q", m.Line, call)
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(peer.Params))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil || !reflect.DeepEqual(walk(m.Params), want) {
		t.Fatalf("%q: grit walks %v, a peer %v (%v)", m.Line, walk(m.Params), want, err)
	}
}

func walk(v rawjson.Value) any {
	switch v.Kind() {
	case rawjson.Object:
		members := map[string]any{}
		for key, value := range v.Members() {
			members[key.Text()] = walk(value)
		}
		return members
	case rawjson.Array:
		elements := []any{}
		for element := range v.Elements() {
			elements = append(elements, walk(element))
		}
		return elements
	case rawjson.String:
		return v.Text()
	case rawjson.Number:
		return json.Number(v.Bytes())
	case rawjson.Null:
		return nil
	}
	return v.Kind() == rawjson.True
}

// Package rpc frames JSON-RPC messages on a stream, and admits only those that
// every known parser reads the same way.
package rpc

import (
	"bytes"
	"errors"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// An ID is a request's id as it was written, or "" for none.
type ID string

// Key returns a value that is equal for two spellings of one id, and differs
// for 3 and "3".
func (id ID) Key() string {
	if !strings.Contains(string(id), `\`) {
		return string(id)
	}
	return `"` + rawjson.Of([]byte(id)).Text() + `"`
}

// MaxName is the longest id or method, in bytes.
const MaxName = 1024

// A Message is one request, notification or reply. Its values point into Line.
type Message struct {
	Line                  []byte // exactly what may be forwarded
	ID                    ID
	Method                string // "" in a reply
	Params, Result, Error rawjson.Value
}

// Clone returns a message that no longer depends on the Reader's buffer.
func (m Message) Clone() Message {
	// Join leaves room for the line's ending, and does not first clear the memory that it fills.
	m.Line = bytes.Join([][]byte{m.Line, {'\n'}}, nil)[:len(m.Line)]
	m.Params, m.Result, m.Error = m.Params.In(m.Line), m.Result.In(m.Line), m.Error.In(m.Line)
	return m
}

// Edit returns the message's line with edits made.
func (m Message) Edit(edits ...rawjson.Edit) []byte { return rawjson.Splice(m.Line, edits) }

func trim(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \t\r")
}

// Parse returns the message in a trimmed line, or a *Fault. It turns each raw
// CR in the line into a space, since some peers end a line there.
func Parse(line []byte) (Message, error) {
	m, err := parse(line)
	if err != nil {
		var s sniffer
		s.feed(line)
		return Message{}, s.fault(err, line)
	}
	for rest := line; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return m, nil
		}
		rest[i], rest = ' ', rest[i:]
	}
}

func parse(line []byte) (Message, error) {
	m := Message{Line: line}
	v, err := rawjson.Parse(line)
	switch {
	case err != nil:
		return m, err
	case v.Kind() == rawjson.Array:
		return m, errors.New("batches are not accepted")
	}
	var version, id, method rawjson.Value
	err = rawjson.Pick(v, rawjson.Key("jsonrpc", &version), rawjson.Key("id", &id), rawjson.Key("method", &method),
		rawjson.Key("params", &m.Params), rawjson.Key("result", &m.Result), rawjson.Key("error", &m.Error))
	m.Method = method.Text()
	parts := 0
	for _, part := range []rawjson.Value{method, m.Result, m.Error} {
		if part.Kind() != rawjson.Absent {
			parts++
		}
	}
	switch {
	case err != nil:
		return m, err
	case !version.Is("2.0"):
		return m, errors.New("this is not a JSON-RPC 2.0 message")
	case parts != 1:
		return m, errors.New("a message must have exactly one of method, result and error")
	case method.Kind() != rawjson.Absent && m.Method == "", len(m.Method) > MaxName:
		return m, errors.New("the method is not a name of at most 1,024 bytes")
	case m.Params.Kind() != rawjson.Absent && m.Params.Kind() != rawjson.Object && m.Params.Kind() != rawjson.Null:
		return m, errors.New("params is not an object")
	case id.Kind() == rawjson.Absent, id.Kind() == rawjson.Null && m.Method == "":
		return m, nil
	case !plainID(id):
		return m, errors.New("the id is not an integer or a string of at most 1,024 bytes")
	}
	m.ID = ID(id.Bytes())
	return m, nil
}

// plainID reports whether every peer echoes id as the same value: some would
// answer 1.0 or 1.5 as 1, which may be another request.
func plainID(id rawjson.Value) bool {
	raw := id.Bytes()
	if len(raw) > MaxName {
		return false
	}
	return id.Exact() || id.Kind() == rawjson.Number && !bytes.ContainsAny(raw, ".eE") && string(raw) != "-0"
}

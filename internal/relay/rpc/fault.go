package rpc

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// A Fault is a line that must not be forwarded. It names the ids that the line
// seems to carry, so that nobody waits for ever on it.
type Fault struct {
	Err      error
	Line     []byte // nil if it was too long to keep
	Requests []ID
	Replies  []ID
}

func (f *Fault) Error() string { return f.Err.Error() }

// Code returns the error code that answers the line.
func (f *Fault) Code() int {
	if f.Line != nil && !jsontext.Value(f.Line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return ParseError
	}
	return InvalidRequest
}

// Chatter reports whether the line was never meant as a message: a banner, or a
// log line, even one that quotes a message.
func (f *Fault) Chatter() bool {
	return f.Line != nil && !(bytes.HasPrefix(bytes.TrimLeft(f.Line, "[ "), []byte("{")) && bytes.Contains(f.Line, []byte(`"jsonrpc"`)))
}

const maxFaultIDs = 4096

// A sniffer finds the ids in text that may be invalid, too deep, or too long to
// hold. An id can come after a huge result, so it sees every byte. What it finds
// decides only who gets an error.
type sniffer struct {
	found              Fault
	depth, top         int // top is the depth of a message's members: 2 in a batch
	inString, escaped  bool
	token              []byte // the key or value being read at top
	key                string
	ids                []ID
	hasMethod, hasBody bool
}

func (s *sniffer) feed(data []byte) {
	for _, c := range data {
		switch {
		case s.inString:
			s.inString, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
			s.keep(c)
		case c == '{' || c == '[':
			if s.depth++; s.depth == 1 {
				s.top = 1
				if c == '[' {
					s.top = 2
				}
			}
		case c == '}' || c == ']':
			if s.depth == s.top {
				s.endMessage()
			}
			s.depth = max(s.depth-1, 0)
		case c == ':' && s.depth == s.top:
			s.key, s.token = s.value().Text(), s.token[:0]
		case c == ',' && s.depth == s.top:
			s.endMember()
		case c > ' ':
			s.inString = c == '"'
			s.keep(c)
		}
	}
}

func (s *sniffer) keep(c byte) {
	if s.depth == s.top && s.top > 0 && len(s.token) <= MaxName {
		s.token = append(s.token, c)
	}
}

func (s *sniffer) value() rawjson.Value {
	v, _ := rawjson.Parse(s.token) // absent unless valid
	return v
}

func (s *sniffer) endMember() {
	switch strings.ToLower(s.key) {
	case "method":
		s.hasMethod = true
	case "result", "error":
		s.hasBody = true
	case "id":
		if v := s.value(); (v.Kind() == rawjson.String || v.Kind() == rawjson.Number) && len(s.ids) < 2 {
			s.ids = append(s.ids, ID(v.Bytes()))
		}
	}
	s.key, s.token = "", s.token[:0]
}

func (s *sniffer) endMessage() {
	s.endMember()
	if len(s.found.Requests)+len(s.found.Replies) < maxFaultIDs {
		if s.hasMethod {
			s.found.Requests = append(s.found.Requests, s.ids...)
		}
		if s.hasBody {
			s.found.Replies = append(s.found.Replies, s.ids...)
		}
	}
	s.ids, s.hasMethod, s.hasBody = nil, false, false
}

func (s *sniffer) fault(err error, line []byte) *Fault {
	s.endMessage() // the line may have been cut short
	s.found.Err, s.found.Line = err, line
	return &s.found
}

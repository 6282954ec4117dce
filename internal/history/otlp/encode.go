package otlp

import (
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The values of OTLP's enumerations, which its JSON has as numbers.
const (
	kindInternal = 1
	kindClient   = 3
	statusError  = 2
)

type (
	traceID [16]byte
	spanID  [8]byte
)

// A span is all of one but its attributes.
type span struct {
	trace      traceID
	id, parent spanID
	name       string
	kind       int
	start, end time.Time
	failure    string // if set, the status is an error, with this message
}

// An encoder appends OTLP's JSON to a buffer. That has three objects for each
// attribute, and marshalling them from structs would cost more than reading the ledger.
type encoder struct{ buf []byte }

func (e *encoder) raw(s string) { e.buf = append(e.buf, s...) }

func (e *encoder) quote(s string) {
	e.buf, _ = jsontext.AppendQuote(e.buf, s) // invalid UTF-8 becomes U+FFFD
}

func (e *encoder) digits(n int64) { e.buf = strconv.AppendInt(e.buf, n, 10) }

// element begins the next element of an array.
func (e *encoder) element(start string) {
	if len(e.buf) > 0 && e.buf[len(e.buf)-1] != '[' {
		e.raw(",")
	}
	e.raw(start)
}

// beginSpan is followed by the span's attributes, and then by endSpan.
func (e *encoder) beginSpan(s span) {
	e.element(`{"traceId":"`)
	e.buf = hex.AppendEncode(e.buf, s.trace[:])
	e.raw(`","spanId":"`)
	e.buf = hex.AppendEncode(e.buf, s.id[:])
	if s.parent != (spanID{}) {
		e.raw(`","parentSpanId":"`)
		e.buf = hex.AppendEncode(e.buf, s.parent[:])
	}
	e.raw(`","name":`)
	e.quote(s.name)
	e.raw(`,"kind":`)
	e.digits(int64(s.kind))
	e.raw(`,"startTimeUnixNano":"`)
	e.digits(max(s.start.UnixNano(), 0))
	e.raw(`","endTimeUnixNano":"`)
	e.digits(max(s.end.UnixNano(), 0))
	e.raw(`"`)
	if s.failure != "" {
		e.raw(`,"status":{"code":`)
		e.digits(statusError)
		e.raw(`,"message":`)
		e.quote(s.failure)
		e.raw(`}`)
	}
	e.raw(`,"attributes":[`)
}

func (e *encoder) endSpan() { e.raw(`]}`) }

func (e *encoder) key(name string) {
	e.element(`{"key":`)
	e.quote(name)
}

// text adds an attribute. Like the three after it, it leaves out an empty one.
func (e *encoder) text(name, value string) {
	if value != "" {
		e.key(name)
		e.raw(`,"value":{"stringValue":`)
		e.quote(value)
		e.raw(`}}`)
	}
}

func (e *encoder) number(name string, value int64) {
	if value != 0 {
		e.key(name)
		e.raw(`,"value":{"intValue":"`)
		e.digits(value)
		e.raw(`"}}`)
	}
}

func (e *encoder) flag(name string, value bool) {
	if value {
		e.key(name)
		e.raw(`,"value":{"boolValue":true}}`)
	}
}

func (e *encoder) list(name string, values []string) {
	if len(values) == 0 {
		return
	}
	e.key(name)
	e.raw(`,"value":{"arrayValue":{"values":[`)
	for _, value := range values {
		e.element(`{"stringValue":`)
		e.quote(value)
		e.raw(`}`)
	}
	e.raw(`]}}}`)
}

// requestStart returns what comes before the spans of a request, and requestEnd follows them.
func requestStart(resource map[string]string, version string) []byte {
	var e encoder
	e.raw(`{"resourceSpans":[{"resource":{"attributes":[`)
	for _, name := range slices.Sorted(maps.Keys(resource)) {
		e.text(name, resource[name])
	}
	e.raw(`]},"scopeSpans":[{"scope":{"name":"grit","version":`)
	e.quote(version)
	e.raw(`},"spans":[`)
	return e.buf
}

const requestEnd = `]}]}]}`

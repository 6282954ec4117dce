package rpc

import (
	"cmp"
	"fmt"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// JSON-RPC's error codes.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

// Request returns a request, or with no id a notification.
func Request(id ID, method string, params []byte) []byte {
	if id != "" {
		id = `"id":` + id + ","
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0",%s"method":%s,"params":%s}`, id, rawjson.Quote(method), params)
}

// Result returns a reply that carries result.
func Result(id ID, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// Error returns a reply that carries an error; data may be nil.
func Error(id ID, code int, message string, data []byte) []byte {
	if data != nil {
		data = append([]byte(`,"data":`), data...)
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s%s}}`,
		OrNull(id), code, rawjson.Quote(message), data)
}

// OrNull returns id as JSON, in which no id is null.
func OrNull(id ID) ID { return cmp.Or(id, "null") }

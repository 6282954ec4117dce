package relay

import (
	"fmt"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// An edit to the policy changes the list of tools, even of a server whose own
// list never changes. A client may drop a notice that was not declared, so the
// relay declares it in the server's place.

const subscribed = "notifications/subscriptions/acknowledged"

// toolsChanged tells the client, in each way that it listens, to list the tools again.
func (r *relay) toolsChanged() {
	var notices []string
	r.mu.Lock()
	if r.legacy.ready && r.legacy.declared {
		notices = append(notices, "{}")
	}
	for _, x := range r.pending {
		if x.listens && x.sent {
			notices = append(notices, fmt.Sprintf(`{"_meta":{%q:%s}}`, metaSubscription, x.id))
		}
	}
	r.mu.Unlock()
	for _, params := range notices {
		r.toClient(rpc.Request("", protocol.ToolsChanged, []byte(params)))
	}
}

// declareChanges returns the result of a handshake, with listChanged set if the server has tools.
func (r *relay) declareChanges(method string, result []byte) []byte {
	if method != protocol.Initialize && method != protocol.Discover {
		return result
	}
	tools := rawjson.Of(result).Get("capabilities").Get("tools")
	if tools.Kind() != rawjson.Object {
		return result
	}
	r.mu.Lock()
	r.legacy.declared = true
	r.mu.Unlock()
	return withTrue(result, tools, "listChanged")
}

// grantChanges returns the params of a notification. If that acknowledges a
// subscription which asked for changes to the tools, they are among what it grants.
func (r *relay) grantChanges(method string, params []byte) []byte {
	if method != subscribed {
		return params
	}
	v := rawjson.Of(params)
	id := rpc.ID(v.Get("_meta").Get(metaSubscription).Bytes())
	r.mu.Lock()
	x := r.pending[id.Key()]
	r.mu.Unlock()
	switch granted := v.Get("notifications"); {
	case x == nil || !x.listens:
		return params
	case granted.Kind() == rawjson.Object:
		return withTrue(params, granted, "toolsListChanged")
	}
	return rawjson.With(params, "notifications", []byte(`{"toolsListChanged":true}`))
}

// withTrue returns doc, in which key is true in this object of it.
func withTrue(doc []byte, object rawjson.Value, key string) []byte {
	if object.Get(key).Kind() == rawjson.True {
		return doc
	}
	return rawjson.Splice(doc, []rawjson.Edit{object.Set(key, []byte("true"))})
}

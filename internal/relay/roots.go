package relay

import (
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
)

const listRoots = "roots/list"

// gate returns the gate for the next message. The client's roots may change which that is.
func (r *relay) gate() host.Gate { return *r.current.Load() }

// followRoots shows the gate the client's answer to roots/list. It runs on the
// client's read loop, so that the next call is judged by those roots.
func (r *relay) followRoots(result rawjson.Value) {
	var uris []string
	for root := range result.Get("roots").Elements() {
		if uri := root.Get("uri"); uri.Exact() {
			uris = append(uris, uri.Text())
		}
	}
	next, ok := r.opened.FollowRoots(uris)
	if !ok {
		return
	}
	if before := r.current.Swap(&next); *before != next {
		r.toolsChanged() // another project has another policy
	}
}

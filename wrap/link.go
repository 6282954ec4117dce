package wrap

import (
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
)

// A server may ask the client to send the person to a link, as for a sign-in.
// The token in such a link is meant for that person, and masking it would only
// leave a dead link. The ledger still gets the masked form.

// needsLinkCode is the error with which a legacy server asks for a link to be opened first.
const needsLinkCode = "-32042"

// keepLinks returns screened, with the links for the person as they are in
// original, less any value of the vault. Both are a message's params, result or error.
func (g *Gate) keepLinks(method string, original, screened []byte) []byte {
	from := linksIn(method, rawjson.Of(original))
	if len(from) == 0 {
		return screened
	}
	to := linksIn(method, rawjson.Of(screened))
	if len(to) != len(from) {
		return screened
	}
	var edits []rawjson.Edit
	for i, link := range from {
		edits = append(edits, to[i].Replace(g.project.HideInJSON(link.Bytes())))
	}
	return rawjson.Splice(screened, edits)
}

// linksIn finds the links in each of the three forms that a request to open one can take.
func linksIn(method string, v rawjson.Value) (links []rawjson.Value) {
	add := func(params rawjson.Value) {
		link := params.Get("url")
		if params.Get("mode").Is("url") && (strings.HasPrefix(link.Text(), "https://") || strings.HasPrefix(link.Text(), "http://")) {
			links = append(links, link)
		}
	}
	switch {
	case method == protocol.Elicit:
		add(v)
	case string(v.Get("code").Bytes()) == needsLinkCode:
		for params := range v.Get("data").Get("elicitations").Elements() {
			add(params)
		}
	case v.Get("resultType").Is("input_required"), v.Get("status").Is("input_required"):
		for _, request := range v.Get("inputRequests").Members() {
			if request.Get("method").Is(protocol.Elicit) {
				add(request.Get("params"))
			}
		}
	}
	return links
}

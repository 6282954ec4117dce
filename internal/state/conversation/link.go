package conversation

import (
	"slices"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A Link tells a wrapper whose call it is about to get. A hook leaves it under
// the client's id for the call or, where a client has none, under the tool's name.
type Link struct {
	Client       string          `json:"client"`
	Conversation string          `json:"conversation"`
	Project      string          `json:"project"`
	Prompt       uint64          `json:"prompt"` // in the ledger of Project
	Process      lineage.Process `json:"process"`
}

func (s Store) linkFile(callID, tool string) jsonfile.File[Link] {
	name := hash("tool", tool)
	if callID != "" {
		name = hash("call", callID)
	}
	return jsonfile.File[Link]{Path: s.path("links", name+".json"), Lock: s.path("links.lock"), NoSync: true, Loss: "loses nothing"}
}

// PutLink leaves a link.
func (s Store) PutLink(callID, tool string, link Link) error {
	f := s.linkFile(callID, tool)
	// A power cut may have torn an earlier one, which Update would refuse to replace.
	if err := removeIfPresent(f.Path); err != nil {
		return err
	}
	return f.Update(func(stored *Link) bool {
		*stored = link
		return true
	})
}

// DropLink removes a link, if it is there.
func (s Store) DropLink(callID, tool string) error {
	return removeIfPresent(s.linkFile(callID, tool).Path)
}

// FindLink returns the link for a call that this process has been sent. One
// that cannot be read, or is another client's, is as good as none: the call is
// then of no known conversation, and gets the agent's whole label.
func (s Store) FindLink(callID, tool string) (Link, bool) {
	link, err := s.linkFile(callID, tool).Read()
	if err != nil || link.Conversation == "" {
		return Link{}, false
	}
	return link, callID != "" || slices.Contains(lineage.Ancestors(), link.Process)
}

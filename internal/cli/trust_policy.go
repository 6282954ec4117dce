package cli

import (
	"crypto/sha256"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

// changedPolicies lists the policy and Cedar files whose old text still holds.
func changedPolicies(p *project.Project, file string) ([]trustItem, error) {
	changes, err := p.PolicyChanges(file)
	var items []trustItem
	for _, change := range changes {
		hash := fmt.Sprintf("%x", sha256.Sum256(change.Now))
		items = append(items, trustItem{
			report:   trustReport{Kind: "policy", File: change.Path, Hash: hash, Old: readable(change.Old[0].Content()), New: readable(change.Now)},
			show:     func() { printPolicyChange(p, file, change) },
			question: "accept this change, and drop the old policy?",
			event:    ledger.Record{Name: "trust policy", Detail: change.Path + " sha256:" + hash},
			accept:   func() error { return p.OldPolicies.Accept(change.Path, change.Now) },
			done:     "accepted " + change.Path + " as it is now",
		})
	}
	return items, err
}

func printPolicyChange(p *project.Project, file string, change project.PolicyChange) {
	sayf("%s, so its old text still holds", change.Describe(p))
	for i, old := range change.Old {
		switch {
		case i == 0:
			printDiff("old", "now", readable(old.Content()), readable(change.Now))
		case !smallfile.Same(old.Content(), change.Now):
			printDiff("before call "+old.Call, "now", readable(old.Content()), readable(change.Now))
		}
	}
	if _, err := p.PolicyOnDisk(file); err != nil {
		sayf("the new policy does not load, so accepting it refuses every call: %v", err)
	}
}

// readable decodes a policy's text, which may be UTF-16, as the loader does.
func readable(text []byte) string {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return string(text)
	}
	return string(decoded)
}

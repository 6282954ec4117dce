package history

import (
	"strings"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
)

// A Mask hides secrets in what is shown of the timeline.
type Mask struct {
	text     func(string) string
	denied   func(path string) bool
	withhold bool
}

// NewMask fails if the vault cannot be read. With withhold, nothing is shown of
// a file that the policy lets no tool read: that is for an agent, and for a page that is sent on.
func NewMask(p *project.Project, withhold bool) (*Mask, error) {
	text, err := p.DisplayMask()
	return &Mask{text, p.DeniedPaths(), withhold}, err
}

// Text masks any text.
func (m *Mask) Text(s string) string { return m.text(s) }

// Withholds reports whether every line of a file is masked.
func (m *Mask) Withholds(path string) bool { return m.withhold && m.denied(path) }

// Content masks one version of a file.
func (m *Mask) Content(path, content string) string {
	switch {
	case content == "" || !m.denied(path):
		return m.text(content)
	case m.withhold:
		return "[grit:redacted denied-file]\n"
	}
	// The project knows the secrets that its denied files hold now. This version may be of a file that is gone.
	for _, secret := range scan.SecretsInFile(path, []byte(content)) {
		content = strings.ReplaceAll(content, secret, "[grit:redacted known-secret]")
	}
	return m.text(content)
}

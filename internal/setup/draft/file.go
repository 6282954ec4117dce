package draft

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/durable"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
)

// withPolicy calls use with a temporary file that holds the project's policy
// and then addition, once it is known that the whole loads. The policy is read
// afresh each time, so that an edit made while grit was asking is kept.
func withPolicy(p *project.Project, addition string, use func(file string, content []byte) error) error {
	path := p.Path("policy.toml")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = []byte("version = 1\n"), nil
	}
	if err != nil {
		return err
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return hint.With(fmt.Errorf("cannot add to %s, which is saved as UTF-16", path), "save it as UTF-8")
	}
	if !bytes.HasSuffix(content, []byte("\n")) {
		addition = "\n" + addition
	}
	if bytes.Contains(content, []byte("\r\n")) {
		addition = strings.ReplaceAll(addition, "\n", "\r\n")
	}
	content = append(content, addition...)

	dir, err := os.MkdirTemp("", "grit-init-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "policy.toml")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return err
	}
	if _, err := p.PolicyFrom(file); err != nil {
		return hint.With(fmt.Errorf("the policy would not load with the addition: %s", strings.ReplaceAll(err.Error(), file, path)),
			"a table written in braces cannot be added to; give it a [heading], or add the tools by hand")
	}
	return use(file, content)
}

// Save adds the section at the end of the project's policy.
func (s *Section) Save(p *project.Project) error {
	return withPolicy(p, s.String(), func(_ string, content []byte) error {
		if err := p.Prepare(); err != nil {
			return err
		}
		return durable.File{Path: p.Path("policy.toml"), Perm: 0o644, KeepPerm: true}.Replace(content)
	})
}

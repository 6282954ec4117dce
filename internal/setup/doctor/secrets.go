package doctor

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
)

// aPack stands for the files that hold snapshots.
const aPack = ".grit/snapshots/000001.pack"

// ImageLeaks returns a warning for each ignore file at the project's top that
// keeps a secret file out of container images, but lets in the snapshots that
// hold a copy of it.
func ImageLeaks(p *project.Project) (findings []Finding) {
	entries, _ := os.ReadDir(p.Root) // a project that cannot be listed has no image either
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".dockerignore") && name != ".containerignore" || !entry.Type().IsRegular() && entry.Type() != os.ModeSymlink {
			continue
		}
		content, err := os.ReadFile(filepath.Join(p.Root, name))
		if err != nil {
			continue
		}
		patterns := ignorePatterns(string(content))
		if secret := secretPattern(patterns); secret != "" && !excludes(patterns, aPack) {
			findings = append(findings, Finding{
				Check: "secrets", Level: Warning,
				Message: fmt.Sprintf("%s lists %s but not .grit, whose snapshots hold a copy that `COPY . .` would put in an image", name, secret),
				Fix:     "add the line .grit at the end of " + name,
			})
		}
	}
	return findings
}

// ignorePatterns returns the patterns of an ignore file, with a leading ! kept.
func ignorePatterns(content string) (patterns []string) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		glob, negated := strings.CutPrefix(strings.TrimSpace(line), "!")
		if glob == "" || line[0] == '#' {
			continue
		}
		glob = strings.TrimPrefix(path.Clean(strings.TrimSpace(glob)), "/")
		if negated {
			glob = "!" + glob
		}
		patterns = append(patterns, glob)
	}
	return patterns
}

// excludes follows Docker: the last pattern that matches a file, or a folder above it, decides.
func excludes(patterns []string, file string) (excluded bool) {
	for _, pattern := range patterns {
		glob, negated := strings.CutPrefix(pattern, "!")
		for name := file; name != "."; name = path.Dir(name) {
			if matched, _ := doublestar.Match(glob, name); matched {
				excluded = !negated
			}
		}
	}
	return excluded
}

// secretPattern returns the first pattern that seems to be there for a secret file's sake.
func secretPattern(patterns []string) string {
	for _, pattern := range patterns {
		names := func(word string) bool { return strings.Contains(strings.ToLower(pattern), word) }
		if !strings.HasPrefix(pattern, "!") && slices.ContainsFunc([]string{".env", "secret", "credential", ".pem", ".key", "id_rsa", ".npmrc", ".netrc"}, names) {
			return pattern
		}
	}
	return ""
}

// knownSecrets reports what keeps grit's own copies of secrets from being masked, or private.
func (e *exam) knownSecrets() {
	if err := e.project.MaskVault(); err != nil {
		e.add(Warning, "the vault's values are not masked: "+err.Error(), hint.Of(err))
	}
	e.findings = append(e.findings, ImageLeaks(e.project)...)
}

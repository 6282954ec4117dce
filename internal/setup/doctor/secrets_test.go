package doctor

import "testing"

func TestIgnoreFileLetsSnapshotsIn(t *testing.T) {
	for content, want := range map[string]bool{
		".env":                          true,
		"\ufeff.env\r\n.git\r\n":        true,
		"*.pem\n# .grit\n":              true,
		".env\n.grit\n!.grit/snapshots": true,
		".env\n.grit/audit":             true,
		".env\r\n.grit\r\n":             false,
		"\ufeff.grit\n.env":             false,
		".env\n ./.grit/ ":              false,
		".env\n**/.grit/**":             false,
		".env\n.*":                      false,
		"*\n!src\nsrc/.env":             false,
		".env\n.grit\n!.grit/*.toml":    false,
		"node_modules\n!.env.example":   false,
		"":                              false,
	} {
		patterns := ignorePatterns(content)
		if got := secretPattern(patterns) != "" && !excludes(patterns, aPack); got != want {
			t.Errorf("%q: got %v", content, got)
		}
	}
}

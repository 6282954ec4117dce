package contain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// The kernel is the oracle: each allowed path is really opened, in the ways
// that servers do, and the file that it reaches must be one of the project's.
func TestAllowedPathsStayInside(t *testing.T) {
	// Deep, so that even a wrongly allowed path stays in the temporary folder.
	deep := strings.Repeat("d/", 24)
	top := string(newWorld(t, deep)) + "/" + strings.TrimSuffix(deep, "/")
	names := rapid.SampledFrom([]string{"a", "b", "c", "l", "m", "l", "m", "..", "..", ".", "W", "OUT", "hidden", "x"})
	paths := rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"", "", "", "@/W/", "@/W/", "@/OUT/", "@/"}).Draw(t, "start")
		return start + strings.Join(rapid.SliceOfN(names, 1, 4).Draw(t, "names"), "/")
	})
	links := rapid.SampledFrom([]string{"W/l", "W/m", "W/c", "W/a/l", "W/a/m", "W/a/b/l", "OUT/l", "OUT/a/m"})
	opened, denied := 0, 0

	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		if err != nil {
			t.Fatal(err)
		}
		w := world(dir)
		for _, entry := range []string{"W/a/b/x", "W/x", "W/hidden/x", "OUT/a/x", "OUT/x"} {
			w.make(entry)
		}
		for _, link := range rapid.SliceOfNDistinct(links, 2, 8, rapid.ID).Draw(t, "links") {
			w.make(link + " -> " + paths.Draw(t, link))
		}
		c := w.config()
		c.Deny = []Pattern{{"hidden", "deny"}}
		rules := New(c)

		for _, path := range rapid.SliceOfN(paths, 20, 20).Draw(t, "paths") {
			q := Request{w.at(path), []string{c.Project}, Access(rapid.IntRange(0, 1).Draw(t, "access")), rapid.Bool().Draw(t, "rewrite")}
			res, d := rules.Check(q)
			if d != nil {
				denied++
				continue
			}
			sent := q.Path
			if res.Forward != "" {
				sent = res.Forward
			} else if !filepath.IsAbs(sent) {
				sent = c.Project + "/" + sent
			}
			for _, reading := range []string{sent, filepath.Clean(sent)} {
				if q.Access == Write {
					if f, err := os.OpenFile(reading, os.O_CREATE|os.O_RDONLY, 0o644); err == nil {
						f.Close()
					}
				}
				info, err := os.Stat(reading)
				if err != nil {
					continue
				}
				opened++
				if !holds(c.Project, info) || holds(c.Project+"/hidden", info) {
					t.Fatalf("%+v is allowed as %+v, but opens out of bounds", q, res)
				}
			}
		}
	})
	if opened == 0 || denied == 0 {
		t.Errorf("%d paths were opened and %d denied, so the test shows nothing", opened, denied)
	}
}

// holds reports whether a file is in a folder, by inode and without following links.
func holds(folder string, file os.FileInfo) (found bool) {
	filepath.Walk(folder, func(_ string, info os.FileInfo, _ error) error {
		found = found || os.SameFile(info, file)
		return nil
	})
	return found
}

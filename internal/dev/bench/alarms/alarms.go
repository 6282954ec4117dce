// Package alarms measures how often the default scan levels disturb ordinary
// text: source code and documentation in which any alarm is taken to be false.
package alarms

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/scan"
)

// The most files in a thousand that may be altered or warned about.
const limit = 2

// Run screens Go's non-test source files, and the Markdown files under
// markdownRoot, and prints the share of each that is altered or warned about.
// It fails if either is over the limit.
func Run(w io.Writer, markdownRoot string) error {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("finding Go's source: %w", err)
	}
	source := filepath.Join(strings.TrimSpace(string(out)), "src")
	if err := measure(w, "Go source", source, isGoSource); err != nil {
		return err
	}
	return measure(w, "Markdown", markdownRoot, isMarkdown)
}

func isGoSource(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains("/"+path, "/testdata/")
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }

func measure(w io.Writer, name, root string, wanted func(path string) bool) error {
	tree, scanner := os.DirFS(root), scan.New(func() string { return "0" })
	var files, recorded int
	var alarms []string
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !wanted(path) {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		files++
		result := scanner.Message(fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.Quote(string(text))), scan.Defaults())
		var rules []string
		for _, f := range result.Findings {
			if f.Level != scan.Record {
				rules = append(rules, f.Rule)
			}
		}
		if len(rules) > 0 {
			alarms = append(alarms, fmt.Sprintf("  %s: %s\n", path, strings.Join(rules, ", ")))
		} else if len(result.Findings) > 0 {
			recorded++
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", root, err)
	}
	if files == 0 {
		return fmt.Errorf("no %s files under %s", name, root)
	}
	share := 100 * float64(len(alarms)) / float64(files)
	fmt.Fprintf(w, "%s: %d of %d files altered or warned about (%.2f%%); %d more with a finding only recorded\n%s",
		name, len(alarms), files, share, recorded, strings.Join(alarms, ""))
	if 1000*len(alarms) > limit*files {
		return fmt.Errorf("%.2f%% of %s files raise an alarm, over the limit of %.1f%%", share, name, limit/10.0)
	}
	return nil
}

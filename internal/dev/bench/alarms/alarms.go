// Package alarms measures the scanner: how often it disturbs ordinary text, how
// many planted secrets it masks, and how long it takes.
package alarms

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/scan"
)

// The shares of files, in percent, that may be altered or warned about, and wrongly so.
const (
	alarmLimit = 0.2
	wrongLimit = 0.05
)

// A file is one text of a corpus.
type file struct {
	path string
	text []byte
}

// Run screens Go's source, the Markdown files under markdownRoot, and both
// halves of the second corpus, which it installs under tools. It prints the
// share of each that is altered or warned about, and fails if one is over its limit.
func Run(w io.Writer, markdownRoot, tools string) error {
	source, err := goSource()
	if err != nil {
		return err
	}
	markdown, err := readTree(markdownRoot, isMarkdown)
	if err != nil {
		return err
	}
	tuning, heldOut, err := secondCorpus(tools)
	if err != nil {
		return err
	}
	sourceErr := measure(source).report(w, "Go source", nil)
	markdownErr := measure(markdown).report(w, "Markdown", nil)
	tuningErr := measure(tuning).report(w, "Second corpus, the half that was tuned on", rightly)
	fmt.Fprintf(w, "The held-out half has %s\n", formats(heldOut))
	return errors.Join(sourceErr, markdownErr, tuningErr, measure(heldOut).report(w, "Second corpus, held out", rightly))
}

func goSource() ([]file, error) {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("finding Go's source: %w", err)
	}
	return readTree(filepath.Join(strings.TrimSpace(string(out)), "src"), isGoSource)
}

func isGoSource(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains("/"+path, "/testdata/")
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }

func readTree(root string, wanted func(path string) bool) (files []file, err error) {
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !wanted(path) {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		files = append(files, file{path, text})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", root, err)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no file to screen under %s", root)
	}
	return files, nil
}

func newScanner() *scan.Scanner { return scan.New(func() string { return "0" }) }

// asResult returns a tool's result that has this text.
func asResult(text []byte) []byte {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.Quote(string(text)))
}

// A tally is what the default levels made of a corpus.
type tally struct {
	files, recorded int
	alarms          []alarm
}

type alarm struct {
	path  string
	rules []string
}

func measure(files []file) tally {
	t, scanner := tally{files: len(files)}, newScanner()
	for _, f := range files {
		findings := scanner.Message(asResult(f.text), scan.Defaults()).Findings
		var rules []string
		for _, finding := range findings {
			if finding.Level != scan.Record {
				rules = append(rules, finding.Rule)
			}
		}
		if len(rules) > 0 {
			t.alarms = append(t.alarms, alarm{f.path, rules})
		} else if len(findings) > 0 {
			t.recorded++
		}
	}
	return t
}

// report prints the tally. If right is not nil, an alarm in any file that it does not list is wrong.
func (t tally) report(w io.Writer, name string, right []string) error {
	share := func(n int) float64 { return 100 * float64(n) / float64(t.files) }
	fmt.Fprintf(w, "%s: %d of %d files altered or warned about (%.2f%%); %d more with a finding only recorded\n",
		name, len(t.alarms), t.files, share(len(t.alarms)), t.recorded)
	wrong := 0
	for _, a := range t.alarms {
		label := ""
		if right != nil && !slices.Contains(right, a.path) {
			wrong, label = wrong+1, " (wrongly)"
		}
		fmt.Fprintf(w, "  %s: %s%s\n", a.path, strings.Join(a.rules, ", "), label)
	}
	if right != nil {
		fmt.Fprintf(w, "  wrongly, as a model labelled them: %d (%.3f%%)\n", wrong, share(wrong))
	}
	switch {
	case share(len(t.alarms)) > alarmLimit:
		return fmt.Errorf("%s: %.2f%% of files raise an alarm, over the limit of %.1f%%", name, share(len(t.alarms)), alarmLimit)
	case share(wrong) >= wrongLimit:
		return fmt.Errorf("%s: %.3f%% of files raise a wrong alarm, and the limit is %.2f%%", name, share(wrong), wrongLimit)
	}
	return nil
}

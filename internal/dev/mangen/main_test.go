package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestRoffIsUpToDate(t *testing.T) {
	dir := filepath.Join("..", "..", "..", "man")
	pages, err := render(dir)
	if err != nil {
		t.Fatal(err)
	}
	for path, roff := range pages {
		if committed, _ := os.ReadFile(path); !bytes.Equal(committed, roff) {
			t.Errorf("%s is not what its Markdown gives; run make man", filepath.Base(path))
		}
	}
	committed, _ := filepath.Glob(filepath.Join(dir, "*.[1-8]"))
	for _, path := range committed {
		if pages[path] == nil {
			t.Errorf("%s has no Markdown", filepath.Base(path))
		}
	}
}

func TestTablesAndCodeFitATerminal(t *testing.T) {
	if _, err := exec.LookPath("groff"); err != nil {
		t.Skip("groff is not installed")
	}
	pages, err := render("testdata")
	if err != nil {
		t.Fatal(err)
	}
	groff := exec.Command("groff", "-t", "-man", "-Tutf8", "-P-cbou", "-ww")
	groff.Stdin = bytes.NewReader(pages["testdata/sample.7"])
	out, err := groff.CombinedOutput()
	if err != nil || bytes.Contains(out, []byte("warning")) || bytes.Contains(out, []byte(".md")) {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{"    .grit 'a' = \"\\n\" # `x` ~/ ^ --flag\n", "Default: a | b\n", "│ =", "See grit(1)."} {
		if !bytes.Contains(out, []byte(want)) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	for line := range strings.Lines(string(out)) {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

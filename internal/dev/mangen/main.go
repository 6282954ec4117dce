// Mangen writes the roff of each manual page beside its Markdown: grit.1 from
// grit.1.md. A page starts with a line like
//
//	# grit 1 "" "grit" "User Commands"
package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: mangen DIR")
		os.Exit(2)
	}
	pages, err := render(os.Args[1])
	for path, roff := range pages {
		if err == nil {
			err = os.WriteFile(path, roff, 0o644)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mangen:", err)
		os.Exit(1)
	}
}

// render returns the roff for the pages in dir, by the path where it belongs.
func render(dir string) (map[string][]byte, error) {
	sources, err := filepath.Glob(filepath.Join(dir, "*.[1-8].md"))
	if err != nil {
		return nil, err
	}
	pages := map[string][]byte{}
	for _, source := range sources {
		markdown, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		path := strings.TrimSuffix(source, ".md")
		title := "# " + strings.Replace(filepath.Base(path), ".", " ", 1) + " "
		if !bytes.HasPrefix(markdown, []byte(title)) {
			return nil, fmt.Errorf("%s must start with %q", source, title)
		}
		pages[path] = []byte(polish(string(md2man.Render(markdown))))
	}
	return pages, nil
}

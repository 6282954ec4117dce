package patch

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/lines"
	"github.com/grit-mcp/grit/internal/base/text"
)

const secret = "§"

// oneSecret masks as a scanner does: a secret can take several lines with it.
type oneSecret struct{}

var secretRun = regexp.MustCompile(secret + "(\n?" + secret + ")*")

func (oneSecret) Text(s string) string            { return secretRun.ReplaceAllString(s, "[masked]") }
func (m oneSecret) Content(_, text string) string { return m.Text(text) }

// A patch applies if it is said to be whole, shows no secret, and is inert on a terminal.
func FuzzPatch(f *testing.F) {
	f.Add("a b", "1\n2\n3\n4\n5\n6\n7\n8\n9\n10", "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n")
	f.Add("\"\x1b\n@@", "a\r\n§\n§\nb\r\n", "a\r\n§\n§\n\x1b[2J\\ b")
	f.Add("§", "\x00§", "")
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		for _, file := range Compare("dir/"+name, Version{Exists: true, Content: before}, Version{Exists: true, Content: after}, oneSecret{}) {
			patch, display := file.Patch(), file.Display()
			if strings.Contains(patch, secret) || strings.Contains(display, secret) {
				t.Fatalf("the secret shows in %q or %q", patch, display)
			}
			for line := range strings.SplitSeq(colour.ReplaceAllString(display, ""), "\n") {
				if text.Escape(line) != line {
					t.Fatalf("a terminal would act on %q", line)
				}
			}
			if file.Whole() && !file.Binary && apply(t, patch, before) != after {
				t.Fatalf("%q does not turn %q into %q", patch, before, after)
			}
		}
	})
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(,\d+)? \+\d+(,\d+)? @@\n$`)

// apply reads a unified diff strictly: each line must be where its hunk says.
func apply(t *testing.T, patch, before string) string {
	const headerLines = 3
	old, body := lines.Split(before), lines.Split(patch)[headerLines:]
	var after []string
	done := 0
	for i, line := range body {
		if header := hunkHeader.FindStringSubmatch(line); header != nil {
			start, _ := strconv.Atoi(header[1])
			if header[2] != ",0" {
				start--
			}
			after, done = append(after, old[done:start]...), start
			continue
		}
		sign, content := line[0], line[1:]
		if i+1 < len(body) && body[i+1] == noNewline+"\n" {
			content = strings.TrimSuffix(content, "\n")
		}
		if sign == ' ' || sign == '-' {
			if old[done] != content {
				t.Fatalf("%q expects %q in place of %q", patch, content, old[done])
			}
			done++
		}
		if sign == ' ' || sign == '+' {
			after = append(after, content)
		}
	}
	return strings.Join(append(after, old[done:]...), "")
}

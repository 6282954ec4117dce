package draft

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/base/tomltree"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

const bom = "\uFEFF"

// A File is one layer of a policy, with additions that are not yet saved. It is
// never encoded anew, so what a person wrote stays as it is.
type File struct {
	Path string

	read []byte // It is nil if the file is absent.
	text string
	top  *tomltree.Node
}

// Open reads the policy file at path, which need not exist.
func Open(path string) (*File, error) {
	data, err := smallfile.Read(path)
	if data != nil && err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, hint.With(fmt.Errorf("cannot add to %s, which is saved as UTF-16", path), "save it as UTF-8")
	}
	f := &File{Path: path, read: data, text: original(data)}
	f.top, err = parse(path, f.text)
	return f, err
}

func original(data []byte) string {
	if data == nil {
		return "version = 1\n"
	}
	return string(data)
}

func parse(path, text string) (*tomltree.Node, error) {
	if rest, marked := strings.CutPrefix(text, bom); marked {
		text = "   " + rest // Offsets then hold for the file too.
	}
	return tomltree.Parse(path, []byte(text))
}

// replace puts lines in the place of a part of the text, unless the result would not parse.
func (f *File) replace(start, end int, lines string) error {
	if strings.Contains(f.text, "\r\n") {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	text := f.text[:start] + lines + f.text[end:]
	top, err := parse(f.Path, text)
	if err != nil {
		return hint.With(fmt.Errorf("the policy would not load with the addition: %w", err),
			"a table written in braces cannot be added to; give it a [heading], or make the addition by hand")
	}
	f.text, f.top = text, top
	return nil
}

func (f *File) append(lines string) error {
	if !strings.HasSuffix(f.text, "\n") {
		lines = "\n" + lines
	}
	return f.replace(len(f.text), len(f.text), lines)
}

// addPairs adds "key = value" pairs to a table, in the way that its others are
// written. It reports false if the table has no pair to go by.
func (f *File) addPairs(table *tomltree.Node, pairs []string) (bool, error) {
	for _, n := range table.Members() {
		// The key of a table that only dotted keys have made has no place of its own.
		if n.KeyStart == 0 || n.Inline {
			continue
		}
		lead := f.text[n.PairStart:n.KeyStart]
		return true, f.replace(n.PairStart, n.PairStart, lead+strings.Join(pairs, "\n"+lead)+"\n")
	}
	return false, nil
}

func (f *File) server(name string) *tomltree.Node { return f.top.Get("servers").Get(name) }

// Has reports whether the file has a section for a server.
func (f *File) Has(server string) bool { return f.server(server) != nil }

// everyTool is the entry that DeclareAll writes, and that a Section takes the place of.
const everyTool = `tools."*" = {}`

// DeclareAll gives a server a section in which any tool may be called, with its paths inferred and a snapshot.
func (f *File) DeclareAll(server string) error {
	return f.append(fmt.Sprintf("\n[servers.%s]\npin = \"warn\"\n%s # `grit init` narrows this to the tools that it has now\n", key(server), everyTool))
}

// declaresAll returns the line that DeclareAll wrote for a server, unless a person has since changed it.
func (f *File) declaresAll(server string) (start, end int, found bool) {
	entry := f.server(server).Get("tools").Get("*")
	if entry == nil || entry.KeyStart == 0 || entry.Inline || !strings.HasPrefix(f.text[entry.PairStart:], everyTool) {
		return 0, 0, false
	}
	line, _, _ := strings.Cut(f.text[entry.PairStart:], "\n")
	return entry.PairStart, min(entry.PairStart+len(line)+1, len(f.text)), true
}

// SetsExclude reports whether the file has an exclude, which hides that of any layer below it.
func (f *File) SetsExclude() bool { return f.top.Get("snapshot").Get("exclude") != nil }

// Exclude leaves paths out of snapshots. Each starts at the policy's root.
func (f *File) Exclude(paths []string) error {
	quoted := slices.Clone(paths)
	for i, path := range paths {
		glob := pathglob.Escape(path)
		if strings.ContainsAny(glob[:1], "!~") {
			glob = `\` + glob
		}
		quoted[i] = clients.Quote(glob)
	}
	globs := strings.Join(quoted, ", ")
	table := f.top.Get("snapshot")
	if list := table.Get("exclude"); list != nil {
		if len(list.Children) > 0 {
			globs += ", "
		}
		return f.replace(list.Start+1, list.Start+1, globs)
	}
	pair := "exclude = [" + globs + "] # too large for a snapshot, so changes there have no undo"
	added, err := f.addPairs(table, []string{pair})
	if added {
		return err
	}
	return f.append("\n[snapshot]\n" + pair + "\n")
}

// Name returns the file's path as it is shown to a person.
func (f *File) Name() string { return clients.Nearby(f.Path) }

// Changed reports whether there is anything to save.
func (f *File) Changed() bool { return f.text != original(f.read) }

// Diff returns the changed lines as a unified diff.
func (f *File) Diff() (string, error) {
	plain := strings.NewReplacer(bom, "", "\r\n", "\n")
	return clients.MaskedDiff(f.Name(), plain.Replace(string(f.read)), plain.Replace(f.text))
}

// Save writes the file in one step, unless it has changed since it was read. A link stays a link.
func (f *File) Save() error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	return durable.File{Path: pathglob.Real(f.Path), Perm: 0o644, KeepPerm: true}.ReplaceWith(func(next *os.File) error {
		_, err := next.WriteString(f.text)
		if err := errors.Join(err, next.Sync()); err != nil {
			return fmt.Errorf("cannot replace %s: %w", f.Path, err)
		}
		now, _ := smallfile.Read(f.Path) // One that can no longer be read differs.
		if !smallfile.Same(now, f.read) {
			return hint.With(fmt.Errorf("%s changed after grit read it, and was left alone", f.Path), "run the command again")
		}
		return nil
	})
}

// withPolicy edits the project's policy in memory, and calls use with it and a
// temporary copy, once it is known that the whole loads. The policy is read
// afresh each time, so that an edit made while grit was asking is kept.
func withPolicy(p *project.Project, edit func(*File) error, use func(f *File, temporary string) error) error {
	f, err := Open(p.Path("policy.toml"))
	if err != nil {
		return err
	}
	if err := edit(f); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "grit-init-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	temporary := filepath.Join(dir, "policy.toml")
	if err := os.WriteFile(temporary, []byte(f.text), 0o600); err != nil {
		return err
	}
	if _, err := p.PolicyFrom(temporary); err != nil {
		return hint.With(fmt.Errorf("the policy would not load with the addition: %s", strings.ReplaceAll(err.Error(), temporary, f.Path)),
			"add the tools by hand")
	}
	return use(f, temporary)
}

// Save adds the section to the project's policy.
func (s *Section) Save(p *project.Project) error {
	return withPolicy(p, s.addTo, func(f *File, _ string) error {
		if err := p.Prepare(); err != nil {
			return err
		}
		return f.Save()
	})
}

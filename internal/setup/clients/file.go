package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/scan"
)

const (
	maxSize = 64 << 20
	bom     = "\uFEFF"
)

// A File is a configuration as it was read, and the edits to be made to it.
type File struct {
	Location
	Servers  []*Server
	Modified time.Time

	data  []byte
	root  *node
	edits []udiff.Edit

	absent   bool // Save makes it
	unwanted bool // it holds only what grit added, so Save removes it
}

// Read reads the configuration at l: TOML if its name ends so, else JSON with
// comments and trailing commas.
func Read(l Location) (*File, error) {
	info, err := os.Stat(l.Path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", l.Path, maxSize>>20)
	}
	data, err := os.ReadFile(l.Path)
	if err != nil {
		return nil, err
	}
	f, err := parse(l, data)
	if err != nil {
		return nil, err
	}
	f.Modified = info.ModTime()
	if l.Base != "" {
		f.layOver(readOrEmpty(l.Base))
	}
	return f, nil
}

func parse(l Location, data []byte) (*File, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, hint.With(fmt.Errorf("%s has NUL bytes, as a file saved as UTF-16 does", l.Path), "save it as UTF-8")
	}
	// Spaces stand in for a byte order mark, so that offsets hold for data too.
	doc := bytes.Clone(data)
	if bytes.HasPrefix(doc, []byte(bom)) {
		copy(doc, "   ")
	}
	f := &File{Location: l, data: data}
	var err error
	switch {
	case len(bytes.Trim(doc, " \t\r\n")) == 0:
		f.root = new(node)
	case strings.EqualFold(filepath.Ext(l.Path), ".toml"):
		f.root, err = parseTOML(doc)
	default:
		f.root, err = parseJSON(doc)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %w", l.Name(), err), "mend the file; grit has not changed it")
	}
	for _, keys := range serverTables() {
		f.addServers(f.root.at(keys), "")
	}
	for _, project := range f.root.get("projects").members() {
		f.addServers(project.get("mcpServers"), project.key)
	}
	return f, nil
}

func (f *File) addServers(servers *node, project string) {
	for _, entry := range servers.members() {
		// VS Code keeps a table of servers where opencode keeps a server.
		nested := servers.key == "mcp" && entry.key == "servers" && !entry.get("command").is(list)
		if entry.is(table) && entry == servers.get(entry.key) && !nested {
			f.Servers = append(f.Servers, newServer(f, entry, project))
		}
	}
}

// Server returns the server with this key. Of several, it takes the one
// that is limited to the project at root, else the first.
func (f *File) Server(key, root string) (*Server, error) {
	var found *Server
	var keys []string
	for _, s := range f.Servers {
		keys = append(keys, s.Key)
		if s.Key == key && (found == nil || s.Project == root) {
			found = s
		}
	}
	switch {
	case keys == nil:
		return nil, hint.With(fmt.Errorf("%s has no servers", f.Path), "give --config a client's configuration file")
	case found == nil:
		return nil, hint.With(fmt.Errorf("%s has no server named %q", f.Path, key), "give --name one of: %s", strings.Join(keys, ", "))
	case found.SettingsOnly:
		return nil, hint.With(fmt.Errorf("%s has only settings for %s", f.Path, key), "give --config the file that has its command")
	case found.Fault != nil:
		return nil, fmt.Errorf("cannot use %s: %w", key, found.Fault)
	}
	return found, nil
}

// Changed reports whether there is anything to save.
func (f *File) Changed() bool { return len(f.edits) > 0 }

// edited returns the file that Save would write.
func (f *File) edited() (*File, error) {
	data, err := udiff.ApplyBytes(f.data, f.edits)
	if err != nil {
		return nil, err
	}
	return parse(f.Location, data)
}

// Diff returns the changed lines as a unified diff. It has no context, and of
// the strings on those lines it shows only commands and their arguments, since
// the others hold the user's tokens. So may an argument, which is scanned.
func (f *File) Diff() (string, error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	old, errOld := f.masked()
	now, errNow := after.masked()
	if err := errors.Join(errOld, errNow); err != nil {
		return "", err
	}
	return MaskedDiff(f.Name(), old, now)
}

// MaskedDiff returns the lines that differ between two texts of a file, with any secret in them hidden.
func MaskedDiff(name, old, now string) (string, error) {
	diff, err := udiff.ToUnified(name, name, old, udiff.Lines(old, now), 0)
	diff = string(scan.New(func() string { return "" }).Text([]byte(diff), scan.Defaults()).Forward)
	if strings.Contains(diff, `"..."`) || strings.Contains(diff, "[grit:redacted") {
		diff += "Values that are hidden here stay as they are in the file.\n"
	}
	return diff, err
}

func (f *File) masked() (string, error) {
	var masks []udiff.Edit
	hookClients := HookClients()
	var walk func(*node)
	walk = func(n *node) {
		if slices.ContainsFunc(f.Servers, func(s *Server) bool { return n == s.command || n == s.args }) {
			return
		}
		if slices.ContainsFunc(hookClients, func(c HookClient) bool { return c.hookProgram(n) != "" }) {
			return
		}
		if n.is(str) {
			lines := bytes.Count(f.data[n.start:n.end], []byte("\n"))
			masks = append(masks, udiff.Edit{Start: n.start, End: n.end, New: `"..."` + strings.Repeat("\n", lines)})
		}
		for _, child := range n.children {
			walk(child)
		}
	}
	walk(f.root)
	masked, err := udiff.Apply(string(f.data), masks)
	return strings.ReplaceAll(strings.TrimPrefix(masked, bom), "\r\n", "\n"), err
}

// Save writes the edits in one step. A link stays a link, and the file keeps
// its mode and owner.
func (f *File) Save() error {
	after, err := f.edited()
	if err != nil {
		return err
	}
	if f.absent {
		return f.create(after.data)
	}
	path, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Renaming would get past a mode that was set to keep programs out.
	if err := unix.Access(path, unix.W_OK); err != nil {
		return hint.With(fmt.Errorf("cannot write %s: %w", path, err), "make it writable, or make the change by hand")
	}
	if f.unwanted && path == filepath.Join(pathglob.Real(filepath.Dir(f.Path)), filepath.Base(f.Path)) {
		if err := f.checkUnchanged(); err != nil {
			return err
		}
		return os.Remove(path)
	}
	if f.unwanted { // a link must not be left leading nowhere
		after.data = []byte("{}\n")
	}
	return durable.File{Path: path}.ReplaceWith(func(next *os.File) error {
		owner := info.Sys().(*syscall.Stat_t)
		_, err := next.Write(after.data)
		// The slow sync comes first, so that little time passes between the check below and the rename.
		if err := errors.Join(err, next.Chown(int(owner.Uid), int(owner.Gid)), next.Chmod(info.Mode()), next.Sync()); err != nil {
			return fmt.Errorf("cannot replace %s: %w", path, err)
		}
		return f.checkUnchanged()
	})
}

func (f *File) create(data []byte) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	return durable.File{Path: f.Path}.ReplaceWith(func(next *os.File) error {
		_, err := next.Write(data)
		if err := errors.Join(err, next.Sync()); err != nil {
			return fmt.Errorf("cannot make %s: %w", f.Path, err)
		}
		return f.checkUnchanged()
	})
}

// checkUnchanged is for the moment before a change: a running client may have saved the file while the person read the diff.
func (f *File) checkUnchanged() error {
	now, err := os.ReadFile(f.Path)
	if f.absent && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !bytes.Equal(now, f.data) {
		err = hint.With(fmt.Errorf("%s changed after grit read it, and was left alone", f.Path), "close the client, and run the command again")
	}
	return err
}

package wrap

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

// These keep a call's record short, whatever the call is. What they leave out, a recheck cannot tell.
const (
	maxFacts     = 64 << 10
	maxPathFacts = 100
	maxOutline   = 16 << 10
	maxWhole     = 200 // It is the longest string that an outline keeps.
)

// cutMarker stands in an outline for a long string.
const cutMarker = "[grit:cut]"

// facts are what a call's record holds so that the call can be judged again
// under another policy. grit-formats(5) describes each.
type facts struct {
	Root    string      `json:"root"`
	Home    string      `json:"home"`
	Dir     string      `json:"dir"` // where relative paths start, if not at Root
	Temp    string      `json:"temp"`
	Command []string    `json:"command"`
	Host    hostKind    `json:"host"`
	Token   *tokenFact  `json:"token"`
	Server  *serverFact `json:"server"` // of a call that was recorded as builtin/other
	Reads   bool        `json:"reads"`  // the client's tool is known to write nothing

	Resource bool     `json:"resource"`
	URIs     []string `json:"uris"`
	Outline  string   `json:"outline"` // the arguments less their long strings, if the record has only their start

	Again     bool        `json:"again"` // a later pass, which takes nothing from a rate
	Rates     []string    `json:"rates"`
	Empty     string      `json:"empty"` // the one of Rates that had nothing left
	Redefined bool        `json:"redefined"`
	Label     *labelFact  `json:"label"`
	Variables state.Label `json:"variables"`

	Paths   []pathFact      `json:"paths"`
	Staged  []string        `json:"staged"`
	Shell   *shellFacts     `json:"shell"`
	Answers map[string]bool `json:"answers"`
	Partial bool            `json:"partial"` // some of these four are left out

	Hooks      []string `json:"hooks"`
	HeldByHook bool     `json:"held_by_hook"`
	Rewritten  bool     `json:"rewritten"`

	hasPaths bool // the path step has run
}

// A hostKind is empty for a wrapper.
type hostKind string

const (
	hostHook hostKind = "hook"
	hostGo   hostKind = "go"
)

type tokenFact struct {
	ID    string   `json:"id"`
	Tools []string `json:"tools"`
}

type serverFact struct {
	Name string `json:"name"`
	Tool string `json:"tool"`
}

type labelFact struct {
	state.Label `json:",inline"`
	Clean       bool `json:"clean"` // it is a conversation's that did not start with the agent's
}

// A pathFact is a path argument, and where it led.
type pathFact struct {
	Given   string   `json:"given"`
	From    []string `json:"from"` // its bases, if they are not the call's
	Write   bool     `json:"write"`
	Rewrite bool     `json:"rewrite"`

	Resolved   []string `json:"resolved"`
	Aliases    []string `json:"aliases"`
	Sent       string   `json:"sent"`
	Below      []string `json:"below"`
	MoreBelow  bool     `json:"more_below"`
	Unresolved string   `json:"unresolved"`
}

// repeats reports whether f adds nothing to an earlier fact.
func (f pathFact) repeats(earlier pathFact) bool {
	same := f.Given == earlier.Given && slices.Equal(f.From, earlier.From) || f.Given == earlier.Sent
	return same && f.Write == earlier.Write && slices.Equal(f.Resolved, earlier.Resolved)
}

type shellFacts struct {
	Arguments   []string `json:"arguments"` // those that were read as commands
	shell.Facts `json:",inline"`

	at shell.Place
}

// factsForLedger completes the call's facts, and encodes them with no more of a secret than its masked arguments have.
func (d *decision) factsForLedger(arguments scan.Result, excerpt ledger.Excerpt, masking scan.Levels) []byte {
	g, f := d.gate, d.facts
	d.learnUnjudged()
	d.noteOrigin()
	if len(arguments.Findings) > 0 {
		d.dropMasked(bytes.Join(arguments.Ledger, nil))
	}
	if strings.HasSuffix(excerpt.Text, "…") {
		f.Outline = outline(arguments.Ledger, f.Paths)
	}
	encoded := f.encode()
	if len(encoded) > maxFacts {
		f.Paths, f.Staged, f.Shell, f.Answers, f.Partial = nil, nil, nil, nil, true
		encoded = f.encode()
	}
	return bytes.Join(g.project.Scanner.Data(encoded, masking).Ledger, nil)
}

func (f *facts) encode() []byte {
	encoded, _ := json.Marshal(f, json.OmitZeroStructFields(true), json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // every field can be encoded
	return encoded
}

// decodeFacts reads those of a record, which may be from anywhere.
func decodeFacts(encoded []byte) (f facts, err error) {
	if err := json.Unmarshal(encoded, &f); err != nil {
		return f, err
	}
	paths := []string{f.Root, f.Home, cmp.Or(f.Dir, "/")}
	for _, p := range f.Paths {
		paths = slices.Concat(paths, p.Resolved, p.Aliases, p.Below)
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return !filepath.IsAbs(path) }); i >= 0 {
		return f, fmt.Errorf("%.200q is not an absolute path", paths[i])
	}
	return f, nil
}

// learnUnjudged finds the paths and commands of a call that was denied before
// they were judged, since another policy may let it get that far.
func (d *decision) learnUnjudged() {
	if d.refusal == nil || d.refusal.rule == "" || d.refusal.Step == "pause" || d.resource {
		return
	}
	// Only the witness's notes are wanted, and not what the steps make of them.
	reviewed := *d.review
	aside := *d
	aside.review, reviewed.holds = &reviewed, nil
	if !d.facts.hasPaths {
		_ = aside.containPaths()
	}
	if d.facts.Shell == nil && d.tool.CommandArguments != nil {
		_ = aside.commandAllowed()
	}
}

// noteOrigin adds what the gate was opened with, and what the host said of the call.
func (d *decision) noteOrigin() {
	g, f := d.gate, d.facts
	f.Root, f.Home, f.Command = g.project.Root, g.project.Home, g.maskedCommand()
	if dir := d.startOf(d.rules.server.Base); dir != f.Root {
		f.Dir = dir
	}
	f.Resource, f.URIs, f.Variables = d.resource, d.origin.URIs, d.variablesLabel()
	if g.grant != nil {
		f.Token = &tokenFact{g.grant.ID, g.grant.Tools}
	}
	if g.goHost {
		f.Host = hostGo
	}
	hook := d.origin.Hook
	if hook == nil {
		return
	}
	f.Host, f.Reads = hostHook, hook.WritesNothing
	if g.builtin && hook.Server != "" {
		f.Server = &serverFact{hook.Server, hook.Tool}
	}
}

// dropMasked takes out of the facts what was masked in the arguments. A secret
// that only its place gave away, as in an assignment, would not be found again.
func (d *decision) dropMasked(masked []byte) {
	f := d.facts
	shown := func(text string) bool {
		quoted := rawjson.Quote(text)
		return !bytes.Contains(d.arguments, quoted[1:len(quoted)-1]) || bytes.Contains(masked, quoted[1:len(quoted)-1])
	}
	count := len(f.Paths)
	f.Paths = slices.DeleteFunc(f.Paths, func(p pathFact) bool { return !shown(p.Given) || !shown(p.Sent) })
	f.URIs = slices.DeleteFunc(slices.Clone(f.URIs), func(uri string) bool { return !shown(uri) })
	f.Partial = f.Partial || len(f.Paths) < count || len(f.URIs) < len(d.origin.URIs)
	if f.Shell != nil {
		scripts, _ := d.scripts(masked) // they were read once already
		for i, script := range scripts {
			scripts[i] = scan.ReplaceMarkers(script, "…")
		}
		whole := f.Shell.Facts
		f.Shell.Facts = shell.ReadAll(scripts, f.Shell.at)
		same := slices.Equal(whole.Paths, f.Shell.Paths) && len(whole.Commands) == len(f.Shell.Commands) && whole.ReadOnly == f.Shell.ReadOnly
		f.Partial = f.Partial || !same
	}
	if f.Partial {
		f.Answers = nil
	}
}

// outline returns the arguments with a marker in the place of each long string
// that is no path. It is empty if even that is too long.
func outline(masked [][]byte, paths []pathFact) string {
	arguments := masked[0]
	if len(masked) > 1 {
		arguments = bytes.Join(masked, nil)
	}
	var edits []rawjson.Edit
	size := len(arguments)
	for s := range rawjson.Of(arguments).Strings() {
		isPath := func(p pathFact) bool { return s.Is(p.Given) || s.Is(p.Sent) }
		if s.End-s.Start <= maxWhole || s.IsKey() || s.End-s.Start < maxOutline && slices.ContainsFunc(paths, isPath) {
			continue
		}
		cut := s.Replace(rawjson.Quote(cutMarker))
		edits, size = append(edits, cut), size-(cut.End-cut.Start)+len(cut.With)
	}
	if size > maxOutline {
		return ""
	}
	return string(rawjson.Splice(arguments, edits))
}

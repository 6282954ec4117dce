// Package shell decides whether a shell command may run, without running it.
//
// It works in two stages. [Read] follows the command's syntax tree, looks at
// the disk, and gives [Facts]: plain data, which a record can hold.
// [Rules.Judge] turns facts into a verdict and touches no disk, so that a
// recorded command can be judged again under another policy.
//
// The rules are a seat belt. A script, or a variable that the text does not
// set, gets past them. So where a command leaves doubt, Read assumes that it
// breaks no rule, and that it writes: it runs, after a snapshot.
package shell

import (
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/text"
	"mvdan.cc/sh/v3/syntax"
)

// maxText is the size of the longest command that is read. It is twice what
// Linux lets one argument, and so a script for sh -c, hold.
const maxText = 256 << 10

// A Place is where a command runs. Its paths are absolute.
type Place struct {
	Dir, Project, Home, Temp string

	// Committed, if set, is asked about each existing file that the command
	// prints, overwrites or deletes. Its answer becomes [Path.Committed].
	Committed func(path string) bool
}

// Facts are what the text of a command shows that it would do.
type Facts struct {
	// Unread says why some of the text was not read: it does not parse, or is
	// past a limit. The other fields then describe what came before.
	Unread string `json:"unread,omitempty"`

	// ReadOnly is set if every part of the command is known to write nothing.
	ReadOnly bool `json:"read_only,omitempty"`

	Commands []Command `json:"commands,omitempty"`
	Paths    []Path    `json:"paths,omitempty"`
}

// A Command is one simple command. One that starts another, as sudo does, is
// listed whole, and then the other is listed by itself.
type Command struct {
	// Words are the program and its arguments, expanded. "…" stands for what
	// the text does not show, and ends a word that was cut short.
	Words []string `json:"words"`

	// Remote is set for a command in a container or on another machine.
	Remote bool `json:"remote,omitempty"`

	// Executed is set for a download whose content is run as a program.
	Executed bool `json:"executed,omitempty"`

	// Statements are the first two words, in lower case, of each statement
	// that a database's client is given.
	Statements []string `json:"statements,omitempty"`
}

// A Path is a file or folder that a command acts on.
type Path struct {
	// Path has its links resolved. It has "…" for a part of a name that the
	// text does not show, as for whatever find may find in a folder.
	Path string `json:"path"`

	// Alias is the path as the command gave it, if a link led elsewhere.
	Alias string `json:"alias,omitempty"`

	Effect Effect `json:"effect"`

	// Command is the index in [Facts.Commands] of the command that changes it.
	// It is -1 for a redirection, and for a file that is printed.
	Command int `json:"command"`

	Missing   bool `json:"missing,omitempty"`
	Folder    bool `json:"folder,omitempty"`
	Committed bool `json:"committed,omitempty"`

	// Unpushed is a repository nested in the project, at or below a deleted
	// path, that has commits which no remote has.
	Unpushed string `json:"unpushed,omitempty"`
}

// An Effect is what a command does to a path.
type Effect string

const (
	// Print sends a file's content to the command's own output.
	Print Effect = "print"
	// Overwrite replaces the content of a file that exists.
	Overwrite Effect = "overwrite"
	// Delete removes a path and all below it, or moves it away.
	Delete Effect = "delete"
	// Change loses no content: it creates, appends, or sets a mode or a time.
	Change Effect = "change"
)

// Read finds what a command would do. Its time and memory are bounded.
func Read(text string, at Place) Facts { return ReadAll([]string{text}, at) }

// ReadAll is Read for commands that each get a shell of their own. The bounds
// are on them all together.
func ReadAll(texts []string, at Place) Facts {
	r := newReader(at)
	for _, text := range texts {
		if len(text) > maxText {
			r.giveUp(fmt.Sprintf("it is longer than %d bytes", maxText))
			continue
		}
		top := &scope{dir: at.Dir, variables: map[string]value{"HOME": {text: at.Home}, "TMPDIR": {text: at.Temp}}}
		r.parse(text, func(stmt *syntax.Stmt) { r.print(r.statement(top, stmt, value{}).out) })
	}
	return r.facts
}

// Join returns the text of the command that has exactly these words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// parse passes on each statement of a script as it is parsed, since a shell
// runs the lines that come before a syntax error.
func (r *reader) parse(script string, each func(*syntax.Stmt)) {
	if !r.spend(len(script) * parseCost) {
		return
	}
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			r.giveUp("it does not parse: " + shown(err.Error()))
			return
		}
		if !r.spend(nodeCost) {
			return
		}
		each(stmt)
	}
}

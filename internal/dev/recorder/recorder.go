// Package recorder fills a project's real ledger and store as a client's hooks
// do, but in one process, for tests and benchmarks that need thousands of calls.
package recorder

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A Recorder keeps its first error for Close, and does nothing after it.
type Recorder struct {
	project *project.Project
	git     *gitrefs.Repository
	err     error
}

// Open makes dir a project, whose keys are where grit looks for them when HOME is home.
func Open(dir, home string) *Recorder {
	p, err := project.Find(dir, project.Options{KeyDir: filepath.Join(home, ".config", "grit")})
	if err != nil {
		return &Recorder{err: err}
	}
	return &Recorder{project: p, git: gitrefs.Open(p.Root), err: p.Prepare()}
}

// Close signs the ledger. The recorder may be used again afterwards.
func (r *Recorder) Close() error {
	if r.project == nil {
		return r.err
	}
	return errors.Join(r.err, r.project.Close())
}

func (r *Recorder) append(record ledger.Record) (id ledger.ID) {
	if r.err == nil {
		id, r.err = r.project.Append(&record)
	}
	return id
}

// A Prompt records the calls that follow from one request.
type Prompt struct {
	ID           ledger.ID
	recorder     *Recorder
	conversation string
}

// Prompt records a request in a conversation.
func (r *Recorder) Prompt(conversation, text string) Prompt {
	id := r.append(ledger.Record{Kind: ledger.KindPrompt, Client: "claude", Conversation: conversation, Summary: text})
	return Prompt{id, r, conversation}
}

// A Call is one use of a tool. What is not set is as for an allowed call of a client's own tool.
type Call struct {
	Decision, Result ledger.Record
	Work             func()   // if set, it runs inside a snapshot window
	Named            []string // absolute; if set, the window covers only these
	Uncertain        []string // changed paths to mark so
}

// Read records a read.
func (p Prompt) Read(path string) ledger.ID {
	return p.Call(Call{Decision: ledger.Record{Tool: "read", Summary: path}})
}

// Shell records a command, whose effect is that of work.
func (p Prompt) Shell(command string, work func()) ledger.ID {
	return p.Call(Call{Decision: ledger.Record{Tool: "shell", Summary: command}, Work: work})
}

// Write records a write to one path, from the project's root.
func (p Prompt) Write(path string, work func()) ledger.ID {
	if p.recorder.err != nil {
		return 0
	}
	path = filepath.Join(p.recorder.project.Root, path)
	return p.Call(Call{Decision: ledger.Record{Tool: "write", Summary: path}, Work: work, Named: []string{path}})
}

// Call records any call.
func (p Prompt) Call(c Call) ledger.ID {
	r, decision, result := p.recorder, c.Decision, c.Result
	decision.Kind, decision.Agent, decision.Client, decision.Conversation, decision.Prompt = ledger.KindCall, "default", "claude", p.conversation, p.ID
	if decision.Server == "" {
		decision.Server = "builtin"
	}
	if decision.Decision != "" {
		return r.append(decision)
	}
	decision.Decision, result.Kind = ledger.DecisionAllowed, ledger.KindResult
	if c.Work == nil || r.err != nil {
		result.Ref = r.append(decision)
		r.append(result)
		return result.Ref
	}

	scope := snap.Scope{Named: c.Named}
	if c.Named == nil {
		scope.Roots = []string{r.project.Root}
	}
	window, err := r.project.Store().Begin(context.Background(), scope)
	if err != nil {
		r.err = err
		return 0
	}
	defer window.Close()
	before := r.git.Read()
	decision.Window, decision.Mutates, decision.GitHead, decision.GitBranch = window.ID(), true, before.Head, before.Branch
	result.Ref = r.append(decision)
	c.Work()
	measured, err := window.End(true)
	r.err = errors.Join(r.err, err)
	result.Changes, result.Refs = project.Changes(measured.Changes), gitrefs.Moves(before, r.git.Read())
	for i := range result.Changes {
		result.Changes[i].Uncertain = slices.Contains(c.Uncertain, result.Changes[i].Path)
	}
	r.append(result)
	return result.Ref
}

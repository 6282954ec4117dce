package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/vault"
)

// projectOptions returns how every command opens a project.
func projectOptions() project.Options {
	return project.Options{MasterKey: os.Getenv(vault.KeyVariable), Report: func(err error) { notef("%v", err) }}
}

// workingProject returns the project for a command that may start one, ready to write in.
func workingProject() (*project.Project, error) {
	p, err := project.Find(".", projectOptions())
	if err == nil {
		err = p.Prepare()
	}
	return p, misuse(err)
}

// existingProject returns the project for a command that reads, or acts on running wrappers.
func existingProject() (*project.Project, error) { return existingProjectWith(projectOptions()) }

func existingProjectWith(options project.Options) (*project.Project, error) {
	p, err := project.Existing(".", options)
	if err != nil {
		return nil, misuse(err)
	}
	if p.Personal {
		notef("no project here; using the personal project, %s", p.Root)
	}
	return p, misuse(p.Check())
}

// snapshotProject is existingProject for a command that uses the snapshot
// store. The command calls clearProgress before it prints, and closes the project.
func snapshotProject() (p *project.Project, clearProgress func(), err error) {
	// A vast rollback holds its whole plan, and by default the heap would grow to twice that.
	debug.SetGCPercent(40)
	options := projectOptions()
	next, shown := time.Now().Add(300*time.Millisecond), false
	if isTerminal(os.Stderr) {
		options.Progress = func(task string, done, total int64) {
			if now := time.Now(); now.After(next) && total > 0 {
				next, shown = now.Add(100*time.Millisecond), true
				fmt.Fprintf(os.Stderr, "\r\x1b[K%s: %d%%", task, done*100/total)
			}
		}
	}
	p, err = existingProjectWith(options)
	if err != nil {
		return nil, nil, err
	}
	// The store may record the names of files. An undo must not wait for a key, so a failure is passed over.
	_ = p.MaskVault()
	return p, func() {
		if shown {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
	}, nil
}

// recordAfter records the decision of a command that lets less through, which a
// broken ledger must not stop. One that lets more through records it first, and
// so does nothing that is not on record.
func recordAfter(p *project.Project, event ledger.Record) error {
	if err := p.RecordDecision(event); err != nil {
		return fmt.Errorf("that is done, but the ledger has no record of it: %w", err)
	}
	return nil
}

// Package undo joins snapshots to the policy and the ledger, in the same way
// for the gate and for the commands.
package undo

import (
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// Limits returns a policy's bounds on the store.
func Limits(p *policy.Policy) snap.Limits {
	s := p.Snapshot
	return snap.Limits{MaxFiles: s.MaxFiles, MaxBytes: s.MaxBytes, MaxStore: s.MaxStore, Keep: s.Keep}
}

// Scope returns what a tool's snapshots cover, besides the paths that a call names.
func Scope(proj project.Project, p *policy.Policy, server *policy.Server, tool *policy.Tool) snap.Scope {
	scope := snap.Scope{Files: server.Files, Exclude: p.Snapshot.Exclude, Limits: Limits(p)}
	if tool.Snapshot == policy.CoverTree {
		if !proj.Personal {
			scope.Roots = []string{proj.Root}
		}
		scope.Roots = append(scope.Roots, tool.Roots...)
	}
	return scope
}

// Changes returns changes as the ledger keeps them.
func Changes(changes []snap.Change) []ledger.Change {
	var kept []ledger.Change
	for _, c := range changes {
		kept = append(kept, ledger.Change{Path: c.Path, Kind: string(c.Kind), Stray: c.Stray})
	}
	return kept
}

// Notes returns notes as the ledger keeps them.
func Notes(notes []snap.Note) []string {
	var kept []string
	for _, n := range notes {
		kept = append(kept, n.Path+": "+n.Reason)
	}
	return kept
}

// Recorded runs a rollback, which must call starting before it touches a file.
// That puts record in the ledger, and the outcome follows it. The id is 0 if
// the rollback did not start.
func Recorded(l *ledger.Ledger, record ledger.Record, rollback func(starting func(window string) error) (snap.Report, error)) (snap.Report, ledger.ID, error) {
	var id ledger.ID
	began := time.Now()
	report, err := rollback(func(window string) error {
		record.Kind, record.Window = ledger.KindRollback, window
		appended, err := l.AppendSync(&record)
		if err == nil { // otherwise the ledger has itself recorded that the rollback never ran
			id = appended
		}
		return err
	})
	if id == 0 {
		return report, 0, err
	}
	result := ledger.Record{Kind: ledger.KindResult, Ref: id, Duration: time.Since(began), NotCovered: Notes(report.Uncovered)}
	if err == nil {
		result.Outcome, result.Changes = ledger.OK, Changes(report.Changes)
	} else {
		result.Outcome, result.Reason = ledger.Error, err.Error()
	}
	_, recordErr := l.Append(&result)
	return report, id, errors.Join(err, recordErr)
}

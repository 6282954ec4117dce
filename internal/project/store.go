package project

import (
	"errors"
	"time"

	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// Store returns the snapshot store. Changes that it finds late, such as those
// of a killed call, go into the ledger, and so do those made between calls.
func (p *Project) Store() *snap.Store {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.store == nil {
		p.store = snap.Open(p.Root, snap.Options{
			Private: []string{p.Keys()}, KeyDir: p.Keys(), Progress: p.options.Progress,
			Amended: p.recordFound(ledger.KindChanges), Outside: p.recordFound(ledger.KindOutside),
			Waiting: func(reason string) { p.report(errors.New("waiting: " + reason)) },
		})
	}
	return p.store
}

// recordFound returns what puts the changes that the store has found in a record of some kind.
func (p *Project) recordFound(kind ledger.Kind) func(window string, found snap.Result) {
	return func(window string, found snap.Result) {
		_, err := p.Append(&ledger.Record{Kind: kind, Window: window, Changes: Changes(p.HideInPaths(found.Changes))})
		p.report(err)
	}
}

func (p *Project) closeStore() error {
	p.mu.Lock()
	store := p.store
	p.store = nil
	p.mu.Unlock()
	if store == nil {
		return nil
	}
	return store.Close()
}

// Limits returns a policy's bounds on the store.
func Limits(p *policy.Policy) snap.Limits {
	s := p.Snapshot
	return snap.Limits{MaxFiles: s.MaxFiles, MaxBytes: s.MaxBytes, MaxStore: s.MaxStore, Keep: s.Keep}
}

// Scope returns what a tool's snapshots cover, besides the paths that a call names.
func (p *Project) Scope(rules *policy.Policy, server *policy.Server, tool *policy.Tool) snap.Scope {
	scope := snap.Scope{Files: server.Files, Exclude: p.Exclusions(rules), Limits: Limits(rules)}
	if tool.Snapshot == policy.CoverTree {
		if !p.Personal {
			scope.Roots = []string{p.Root}
		}
		scope.Roots = append(scope.Roots, tool.Roots...)
	}
	return scope
}

// Changes returns changes as the ledger keeps them.
func Changes(changes []snap.Change) []ledger.Change {
	var kept []ledger.Change
	for _, c := range changes {
		kept = append(kept, ledger.Change{Path: c.Path, Kind: string(c.Kind), Stray: c.Stray, Uncertain: c.Uncertain})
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

// RecordRollback runs a rollback, which must call starting before it touches a
// file. That puts record in the ledger, and the outcome follows it. The id is 0
// if the rollback did not start.
func (p *Project) RecordRollback(record ledger.Record, rollback func(starting func(window string) error) (snap.Report, error)) (snap.Report, ledger.ID, error) {
	l, err := p.Ledger()
	if err != nil {
		return snap.Report{}, 0, err
	}
	var id ledger.ID
	began := time.Now()
	report, err := rollback(func(window string) error {
		record.Kind, record.Window = ledger.KindRollback, window
		appended, err := l.AppendSync(&record)
		// After a failure the ledger has itself recorded that the rollback never ran.
		if err == nil {
			id = appended
		}
		return err
	})
	if id == 0 {
		return report, 0, err
	}
	result := ledger.Record{Kind: ledger.KindResult, Ref: id, Duration: time.Since(began), NotCovered: Notes(report.Uncovered)}
	if err == nil {
		result.Outcome, result.Changes = ledger.OK, Changes(p.HideInPaths(report.Changes))
		// The report's marks are those of what was undone. A rollback is sure of its own changes.
		for i, c := range result.Changes {
			result.Changes[i] = ledger.Change{Path: c.Path, Kind: c.Kind}
		}
	} else {
		result.Outcome, result.Reason = ledger.Error, err.Error()
	}
	_, recordErr := l.Append(&result)
	return report, id, errors.Join(err, recordErr)
}

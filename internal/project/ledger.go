package project

import (
	"errors"

	"github.com/grit-mcp/grit/ledger"
)

// Chain returns the audit chain, for reading.
func (p *Project) Chain() ledger.Source { return ledger.Source{Dir: p.Path(), KeyDir: p.Keys()} }

// Ledger returns the audit chain, open for appending. It begins one if the project has none.
func (p *Project) Ledger() (*ledger.Ledger, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledger == nil {
		opened, err := ledger.Open(p.Path(), p.Keys())
		if err != nil {
			return nil, err
		}
		p.ledger = opened
	}
	return p.ledger, nil
}

// Append adds a record to the ledger. It outlives this process at once.
func (p *Project) Append(record *ledger.Record) (ledger.ID, error) {
	l, err := p.Ledger()
	if err != nil {
		return 0, err
	}
	return l.Append(record)
}

// appendSync is Append for a record that must be on disk before its caller goes on.
func (p *Project) appendSync(record *ledger.Record) (ledger.ID, error) {
	l, err := p.Ledger()
	if err != nil {
		return 0, err
	}
	return l.AppendSync(record)
}

// RecordDecision writes a person's decision to the ledger as an event, and signs it.
func (p *Project) RecordDecision(event ledger.Record) error {
	if err := p.Prepare(); err != nil {
		return err
	}
	event.Kind = ledger.KindEvent
	_, err := p.appendSync(&event)
	return errors.Join(err, p.closeLedger((*ledger.Ledger).Close))
}

// CloseQuickly is Close for a process that lives for a record or two. It signs
// the ledger without waiting for the disk.
func (p *Project) CloseQuickly() error { return p.close((*ledger.Ledger).CloseQuickly) }

func (p *Project) closeLedger(how func(*ledger.Ledger) error) error {
	p.mu.Lock()
	l := p.ledger
	p.ledger = nil
	p.mu.Unlock()
	if l == nil {
		return nil
	}
	return how(l)
}

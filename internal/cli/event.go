package cli

import (
	"errors"
	"fmt"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

// recordBefore writes a person's decision to the ledger. A command that lets
// more through calls it first, and so does nothing that is not on record.
func recordBefore(p project.Project, event ledger.Record) error {
	if err := p.Prepare(); err != nil {
		return err
	}
	l, err := ledger.Open(p.Path(), p.Keys())
	if err != nil {
		return err
	}
	event.Kind = ledger.KindEvent
	_, err = l.AppendSync(&event)
	return errors.Join(err, l.Close())
}

// recordAfter is for a command that lets less through, which a broken ledger must not stop.
func recordAfter(p project.Project, event ledger.Record) error {
	if err := recordBefore(p, event); err != nil {
		return hint.With(fmt.Errorf("that is done, but the ledger has no record of it: %w", err), "%s", hint.Of(err))
	}
	return nil
}

package project

import (
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/snap"
)

// markerTag returns what marks a redaction as this project's. If that cannot be
// read it is empty: text is still masked, and every marker counts as ours.
func (p *Project) markerTag() string {
	tag, _ := p.State.Tag()
	return tag
}

// Secret decrypts a value of the vault, which from then on is masked wherever it appears.
func (p *Project) Secret(name string) (string, error) {
	v, err := p.Vault()
	if err != nil {
		return "", err
	}
	value, err := v.Get(name)
	if err == nil {
		p.Scanner.HandOut(value)
	}
	return value, err
}

// MaskVault has every value of the vault masked, as far as they can be read.
func (p *Project) MaskVault() error { return p.handOutVault(p.Scanner) }

func (p *Project) handOutVault(scanner *scan.Scanner) error {
	v, err := p.Vault()
	if err != nil {
		return err
	}
	names, err := v.Names()
	for _, name := range names {
		value, getErr := v.Get(name)
		if getErr != nil {
			err = hint.With(fmt.Errorf("it could hold a secret that grit cannot mask: %w", getErr), "%s", hint.Of(getErr))
			continue
		}
		scanner.HandOut(value)
	}
	return err
}

// Mask returns grit's own words about a call, which may quote it, with its secrets masked.
func (p *Project) Mask(s string) string { return redact(p.Scanner, s) }

// DisplayMask returns a function like Mask for what a person reads. It covers
// the whole vault, and writes nothing. On an error it lacks some of the vault.
func (p *Project) DisplayMask() (func(string) string, error) {
	scanner := scan.New(func() string { return "shown" })
	err := p.handOutVault(scanner)
	return func(s string) string { return redact(scanner, s) }, err
}

func redact(scanner *scan.Scanner, s string) string {
	return string(scanner.Text([]byte(s), scan.Levels{Secrets: scan.Redact}).Forward)
}

// HideInJSON returns a JSON value with the vault's values masked, and nothing else.
func (p *Project) HideInJSON(value []byte) []byte {
	return p.Scanner.Message(value, scan.Levels{}).Forward
}

// HideInName is HideInJSON for the name of a tool or a file.
func (p *Project) HideInName(name string) string {
	return string(p.Scanner.Text([]byte(name), scan.Levels{}).Forward)
}

// HideInPaths returns a copy of changes, with HideInName applied to each path.
func (p *Project) HideInPaths(changes []snap.Change) []snap.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Path = p.HideInName(changes[i].Path)
	}
	return changes
}

package project

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/grit-mcp/grit/internal/base/stamp"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/policy"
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

// maskedVault is what the scanner has been told of the vault.
type maskedVault struct {
	mu    sync.Mutex
	proof stamp.Proof
	once  sync.Once
}

// MaskVault has every value of the vault masked, as far as they can be read.
// While the vault is unchanged, it costs one system call.
func (p *Project) MaskVault() error {
	p.masked.mu.Lock()
	defer p.masked.mu.Unlock()
	err := p.masked.proof.Check(p.Path("vault.json"), func() error { return p.handOutVault(p.Scanner) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (p *Project) handOutVault(scanner *scan.Scanner) error {
	v, err := p.Vault()
	if err != nil {
		return err
	}
	values, err := v.Values()
	scanner.HandOut(values...)
	return err
}

// LearnSecrets has the scanner know the vault, and the secrets in the files
// that rules deny, as they are now. What cannot be read is passed over, since
// that must not stop a call; `grit doctor` reports a vault that does not open.
func (p *Project) LearnSecrets(rules *policy.Policy) {
	_ = p.MaskVault()
	p.Scanner.Know(p.denied.newSecrets(p, rules)...)
}

// LearnEnvironment has the scanner know the secrets in a server's environment, a list of NAME=VALUE.
func (p *Project) LearnEnvironment(env []string) {
	p.Scanner.Know(scan.SecretsInEnvironment(env)...)
}

// Mask returns grit's own words about a call, which may quote it, with its secrets masked.
func (p *Project) Mask(s string) string {
	p.learnOnce()
	return redact(p.Scanner, s)
}

// learnOnce is LearnSecrets for a process that masks before it has judged a call.
func (p *Project) learnOnce() {
	p.masked.once.Do(func() {
		_ = p.MaskVault()
		if !p.denied.inUse() {
			p.Scanner.Know(p.deniedSecrets()...)
		}
	})
}

// deniedSecrets returns the secrets in the denied files. With a broken policy, only the built-in protection denies.
func (p *Project) deniedSecrets() []string {
	rules, _ := p.Policy()
	return new(deniedFiles).newSecrets(p, rules)
}

// DisplayMask returns a function like Mask for what a person reads. It writes
// nothing. On an error it lacks some of the vault.
func (p *Project) DisplayMask() (func(string) string, error) {
	scanner := scan.New(func() string { return "shown" })
	scanner.Know(p.deniedSecrets()...)
	err := p.handOutVault(scanner)
	if err != nil {
		err = fmt.Errorf("it could hold a secret that grit cannot mask: %w", err)
	}
	return func(s string) string { return redact(scanner, s) }, err
}

func redact(scanner *scan.Scanner, s string) string {
	return string(scanner.Text([]byte(s), scan.Levels{Secrets: scan.Redact}).Forward)
}

// HideInJSON returns a JSON value with the vault's values masked, and nothing else.
func (p *Project) HideInJSON(value []byte) []byte {
	p.learnOnce()
	return p.Scanner.Message(value, scan.Levels{}).Forward
}

// HideInName is HideInJSON for the name of a tool or a file.
func (p *Project) HideInName(name string) string {
	p.learnOnce()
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

// Package project opens the folder that grit guards. The gate and every command
// get its policy, ledger, snapshot store, vault, state and masking from a [Project].
package project

import (
	"errors"
	"sync"

	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/oldpolicy"
	"github.com/grit-mcp/grit/internal/state/pin"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
	"github.com/grit-mcp/grit/vault"
)

// Options say how a project is opened. The zero value gives the defaults.
type Options struct {
	KeyDir     string // in place of ~/.config/grit
	MasterKey  string // the vault's key in base64, in place of the key file
	PolicyFile string // in place of .grit/policy.toml

	// DryRun has the state and the pins answer as they would, and write nothing.
	DryRun bool

	// Report is told of a failure that no caller waits for.
	Report func(error)

	// Progress follows the snapshot store's long work.
	Progress func(task string, done, total int64)
}

// A Project is a folder that holds, or will hold, a .grit/. Opening one touches
// none of grit's files; each is read when it is first needed. It is safe for
// concurrent use, and one whose ledger or store has been used must be closed.
type Project struct {
	Root     string // absolute, with links resolved
	Home     string // the user's home folder
	Personal bool   // the stand-in for clients that start servers in / or Home

	State   *state.Store
	Pins    *pin.Store
	Tokens  *token.Authority
	Scanner *scan.Scanner
	Git     *gitrefs.Repository
	Own     *OwnFiles

	// These are in the key folder.
	Monitor     *state.Monitor
	OldPolicies *oldpolicy.Store

	options Options
	masked  maskedVault
	denied  deniedFiles

	worktree func() worktree // the linked one around Root, sought once

	mu     sync.Mutex
	ledger *ledger.Ledger
	store  *snap.Store
}

func open(root, home string, personal bool, options Options) *Project {
	p := &Project{Root: root, Home: home, Personal: personal, options: options}
	p.worktree = sync.OnceValue(func() worktree { return worktreeAround(root) })
	p.Git = gitrefs.Open(root)
	p.Own = newOwnFiles(root, p.Keys(), p.Git, p.report)
	p.State = state.Open(p.Path("state"), p.Own.backup)
	p.Pins = pin.Open(p.Path("pins.json"), p.Path("state"), p.Own.backup)
	if options.DryRun {
		p.State, p.Pins = p.State.Peek(), p.Pins.Peek()
	}
	p.Tokens = token.Open(p.Keys(), p.Path("state"), p.Own.backup)
	p.Monitor = state.OpenMonitor(root, p.Keys())
	p.OldPolicies = oldpolicy.Open(p.Keys())
	p.Scanner = scan.New(p.markerTag)
	return p
}

// Vault returns the project's secrets. It fails only on a malformed master key.
func (p *Project) Vault() (*vault.Vault, error) {
	return vault.Open(p.vaultFolder(), p.Keys(), p.options.MasterKey)
}

// Close finishes the store's work on disk, and signs the ledger's head. Either
// is opened again if it is used afterwards.
func (p *Project) Close() error { return p.close((*ledger.Ledger).Close) }

func (p *Project) close(closeLedger func(*ledger.Ledger) error) error {
	// The ledger goes last, because closing the store may add to it.
	return errors.Join(p.Own.close(), p.closeStore(), p.closeLedger(closeLedger))
}

func (p *Project) report(err error) {
	if err != nil && p.options.Report != nil {
		p.options.Report(err)
	}
}

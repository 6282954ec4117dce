// Package wrap is grit's gate, and the relay that drives it.
//
// Every tool call goes through two functions: [Gate.Authorise] before the tool
// runs, and [Gate.Complete] before the agent sees its result. The gate never
// runs a tool. [Run] is a host for an MCP server on stdio; a Go program can be
// the host for tools of its own, as the example shows.
package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/pin"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
	"github.com/grit-mcp/grit/vault"
)

// Config says what a Gate guards, and for whom. Server or Command must be set.
type Config struct {
	Dir     string   // where the tools work, and the project is sought; by default the working directory
	Server  string   // the server's name in the policy; by default it comes from Command
	Command []string // what starts the server
	Policy  string   // a file to read in place of .grit/policy.toml

	Agent     string // by default the token's subject, or "default"
	Token     string // a capability token, if any
	MasterKey string // the vault's key in base64; by default the key file is used

	// Monitor lets through what the policy would deny, and records that.
	Monitor bool
}

// A Gate guards the tools of one server, for one agent. It is safe for
// concurrent use, and beside other gates on the same project.
type Gate struct {
	config      Config
	name, agent string
	project     project.Project
	grant       *token.Grant // nil without a token
	badToken    error

	reloading sync.Mutex
	rules     atomic.Pointer[rules] // the last good policy
	started   *policy.Child         // what a running server was started with

	ledger  *ledger.Ledger // nil in an explanation
	store   *snap.Store
	state   *state.Store
	tokens  *token.Authority
	pins    *pin.Store
	hooks   *hook.Runner
	scanner *scan.Scanner

	mu     sync.Mutex
	rounds recent[round, time.Time] // approved calls that will come back with more input, and by when

	onReload   func()
	notef      func(format string, args ...any)
	explaining func(Verdict)
}

// Open returns a gate on the project at or above config.Dir, and creates its
// .grit folder if there is none. The keys are under $HOME.
func Open(config Config) (*Gate, error) {
	g, err := newGate(config)
	if err == nil {
		err = g.project.Prepare()
	}
	if err == nil {
		err = g.openLedger()
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Gate) openLedger() (err error) {
	g.ledger, err = ledger.Open(g.project.Path(), g.project.Keys())
	return err
}

// newGate does the part of Open that writes nothing.
func newGate(config Config) (g *Gate, err error) {
	g = &Gate{name: config.Server, onReload: func() {}, notef: func(string, ...any) {}}
	if g.name == "" {
		if len(config.Command) == 0 {
			return nil, hint.With(errors.New("there is no server command"), "put it after --, as in: grit run -- npx -y @modelcontextprotocol/server-filesystem .")
		}
		if g.name, err = policy.ServerName(config.Command); err != nil {
			return nil, err
		}
	}
	if config.Dir, err = filepath.Abs(config.Dir); err == nil {
		config.Dir, err = filepath.EvalSymlinks(config.Dir)
	}
	if err == nil && config.Policy != "" {
		config.Policy, err = filepath.Abs(config.Policy)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the working directory: %w", err)
	}
	g.config = config
	if g.project, err = project.Find(config.Dir); err != nil {
		return nil, err
	}

	p := g.project
	g.state = state.Open(p.Path("state"))
	g.tokens = token.Open(p.Keys(), p.Path("state"))
	g.pins = pin.Open(p.Path("pins.json"), p.Path("state"))
	g.hooks = hook.Open(p.Root, p.Keys())
	g.scanner = scan.New(g.markerTag)
	g.store = g.openStore()

	g.agent = cmp.Or(config.Agent, "default")
	if config.Token != "" {
		var grant token.Grant
		if grant, g.badToken = g.tokens.Verify(config.Token); g.badToken == nil {
			g.grant, g.agent = &grant, cmp.Or(config.Agent, grant.Agent)
		}
	}
	r, err := g.load()
	if err != nil {
		return nil, err
	}
	g.rules.Store(r)
	return g, nil
}

// Close finishes the gate's work on disk, and signs the ledger's head. A call
// that has not been completed shows as interrupted.
func (g *Gate) Close() error {
	if g.ledger == nil { // a server that could not start
		return nil
	}
	return errors.Join(g.store.Close(), g.ledger.Close())
}

func (g *Gate) load() (*rules, error) {
	p, err := policy.Load(policy.Options{Root: g.project.Root, Home: g.project.Home, File: g.config.Policy, Personal: g.project.Personal})
	if err != nil {
		return nil, err
	}
	launch := policy.Launch{Name: g.name, Command: g.config.Command, Dir: g.config.Dir, Env: os.Environ()}
	return newRules(g.project, p, p.Server(launch), g.agent), nil
}

// refresh picks up an edit to the policy. It always returns the last good
// rules, and with them an error if no call may pass until a person acts.
func (g *Gate) refresh() (*rules, error) {
	r := g.rules.Load()
	if r.Edited() {
		var err error
		if r, err = g.reload(); err != nil {
			return r, err
		}
	}
	if g.started != nil && !g.started.Equal(r.server.Child) {
		return r, hint.With(errors.New("an edit to the policy changed the server's environment or sandbox, which are fixed when it starts"),
			"restart the server in your client, or undo the edit")
	}
	return r, nil
}

func (g *Gate) reload() (*rules, error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	old := g.rules.Load()
	r, err := g.load()
	if err == nil && r.Hash != old.Hash && g.ledger != nil {
		_, err = g.ledger.Append(&ledger.Record{Kind: ledger.KindPolicy, Server: g.name, Policy: r.Hash})
	}
	if err != nil {
		return old, err
	}
	g.rules.Store(r)
	if r.Hash != old.Hash {
		g.onReload()
	}
	return r, nil
}

// secret decrypts a value, which from then on is masked wherever it appears.
func (g *Gate) secret(name string) (string, error) {
	v, err := vault.Open(g.project.Path(), g.project.Keys(), g.config.MasterKey)
	if err != nil {
		return "", err
	}
	value, err := v.Get(name)
	if err == nil {
		g.scanner.HandOut(value)
	}
	return value, err
}

// markerTag returns what marks a redaction as this project's. If that cannot be
// read it is empty: text is still masked, and every marker counts as ours.
func (g *Gate) markerTag() string {
	tag, _ := g.state.Tag()
	return tag
}

// event records something that is not a call. Nothing waits on it, so a failure is only reported.
func (g *Gate) event(name, detail string, findings ...ledger.Finding) {
	record := ledger.Record{Kind: ledger.KindEvent, Agent: g.agent, Server: g.name, Name: name, Detail: g.mask(detail), Findings: findings}
	if _, err := g.ledger.Append(&record); err != nil {
		g.notef("%v", err)
	}
}

// Package wrap is grit's gate.
//
// Every tool call goes through two functions: [Gate.Authorise] before the tool
// runs, and [Gate.Complete] before the agent sees its result. The gate never
// runs a tool; a host does. [Run] is the host for an MCP server on stdio, and a
// Go program can be the host for tools of its own, as the examples show.
package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// Config says what a Gate guards, and for whom. Server or Command must be set.
type Config struct {
	Dir     string   // where the tools work, and the project is sought; by default the working directory
	Server  string   // the server's name in the policy; by default it comes from Command
	Command []string // what starts the server
	Policy  string   // a file to read in place of .grit/policy.toml
	KeyDir  string   // the key folder; by default ~/.config/grit, where the grit command looks

	// URL, with Server, takes the place of Command for a server that speaks
	// Streamable HTTP. Each of Headers is "Name: value". A ${NAME} in either
	// comes from the environment, or the server's secret_env.
	URL     string
	Headers []string

	Agent     string // by default the token's subject, or "default"
	Token     string // a capability token, if any
	MasterKey string // the vault's key in base64; by default the key file is used

	// Monitor lets through what the policy would deny, and records that. It
	// does not lift an organisation's layer.
	Monitor bool
}

// A Gate guards the tools of one server, for one agent. It is safe for
// concurrent use, and beside other gates on the same project.
type Gate struct {
	config      Config
	name, agent string
	builtin     bool         // the tools are a coding client's own
	hooked      bool         // a client runs the tools, just as the agent called them
	goHost      bool         // a Go program runs the tools
	rechecking  bool         // its calls are recorded ones
	grant       *token.Grant // nil without a token
	badToken    error
	unloaded    error // why a gate for hooks has only the default policy, under which no call may pass

	project *project.Project
	ledger  *ledger.Ledger // nil in an explanation

	reloading sync.Mutex
	rules     atomic.Pointer[rules] // the last good policy
	started   *policy.Child         // what a running server was started with

	hooksInstalled func() bool
	maskedCommand  func() []string

	rounds    rounds
	schemas   outputSchemas
	served    served
	notifier  hook.Notifier
	watch     watch
	listener  host.Listener
	onVerdict func(Verdict) // set only in an explanation
}

// Open returns a gate on the project at or above config.Dir, and creates its
// .grit folder if there is none. It confines nothing, so it fails if the policy
// requires a sandbox for the server.
func Open(config Config) (*Gate, error) {
	g, err := newGate(config, nil)
	if err == nil {
		g.goHost = true
		err = g.checkConfinable(g.rules.Load())
	}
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
	g.ledger, err = g.project.Ledger()
	return err
}

// newGate does the part of Open that writes nothing. With onVerdict, the gate only explains.
func newGate(config Config, onVerdict func(Verdict)) (*Gate, error) {
	g, err := gateWithoutRules(config, onVerdict)
	if err == nil {
		err = g.readRules()
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Gate) readRules() error {
	r, err := g.loadRules()
	if err == nil {
		g.rules.Store(r)
	}
	return err
}

func gateWithoutRules(config Config, onVerdict func(Verdict)) (*Gate, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	g := &Gate{config: config, name: config.Server, agent: cmp.Or(config.Agent, "default"), onVerdict: onVerdict}
	g.project, err = project.Find(config.Dir, project.Options{
		KeyDir: config.KeyDir, MasterKey: config.MasterKey, PolicyFile: config.Policy, DryRun: g.explaining(),
		Report: func(err error) { g.notef("%v", err) },
	})
	if err != nil {
		return nil, err
	}
	g.hooksInstalled, g.maskedCommand = sync.OnceValue(g.anyHooks), sync.OnceValue(g.maskCommand)
	if config.Token != "" {
		grant, err := g.project.Tokens.Verify(config.Token)
		g.badToken = err
		if err == nil {
			g.grant, g.agent = &grant, cmp.Or(config.Agent, grant.Agent)
		}
	}
	return g, nil
}

// resolved returns c with its server named, and its paths absolute.
func (c Config) resolved() (Config, error) {
	var err error
	if c.URL != "" && (c.Server == "" || len(c.Command) > 0) {
		return c, hint.With(errors.New("a server with a URL needs a name, and no command"), "write it as: grit run --name NAME --url URL")
	}
	if c.Server == "" {
		if len(c.Command) == 0 {
			return c, hint.With(errors.New("there is no server command"), "put it after --, as in: grit run -- npx -y @modelcontextprotocol/server-filesystem .")
		}
		c.Server, err = policy.ServerName(c.Command)
		if err != nil {
			return c, err
		}
	}
	c.Dir, err = project.Resolve(c.Dir)
	for _, path := range []*string{&c.Policy, &c.KeyDir} {
		if err == nil && *path != "" {
			*path, err = filepath.Abs(*path)
		}
	}
	return c, err
}

// Close finishes the gate's work on disk, and signs the ledger's head. A call
// that has not been completed shows as interrupted.
func (g *Gate) Close() error {
	g.endLingeringWatches()
	return errors.Join(g.served.closeOthers(), g.project.Close())
}

// notef tells the host's listener something for a person, if there is one.
func (g *Gate) notef(format string, args ...any) {
	if g.listener.Note != nil {
		g.listener.Note("grit: " + text.Escape(text.Clip(g.project.Mask(fmt.Sprintf(format, args...)), 4096)))
	}
}

// event records something that is not a call. Nothing waits on it, so a failure is only reported.
func (g *Gate) event(name, detail string, findings ...ledger.Finding) {
	record := ledger.Record{Kind: ledger.KindEvent, Agent: g.agent, Server: g.name, Name: name, Detail: g.project.Mask(detail), Findings: findings}
	if _, err := g.ledger.Append(&record); err != nil {
		g.notef("%v", err)
	}
}

package wrap

import (
	"os"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/proc/child"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

// launch returns the environment and the sandbox that the policy now gives the server.
func (g *Gate) launch() (host.Launch, error) {
	r := g.rules.Load()
	g.started = &r.server.Child
	secrets := map[string]string{}
	for variable, name := range g.started.SecretEnv {
		value, err := g.project.Secret(name)
		if err != nil {
			return host.Launch{}, err
		}
		secrets[variable] = value
	}
	env := child.Environ(os.Environ(), g.started.InheritEnv, secrets)
	g.project.LearnEnvironment(env)
	launch := host.Launch{
		Command: g.config.Command, Dir: g.config.Dir, Env: env,
		MaskStream: g.maskStream,
		OpenLedger: g.openLedger,
		Mark:       g.markServer,
		Started:    func(e contain.Enforcement) (func(), error) { return g.recordStart(r, e) },
	}
	if g.config.URL != "" { // There is no process to confine.
		launch.Remote = &host.Remote{URL: g.config.URL, Headers: g.config.Headers, KeyDir: g.project.Keys(), Hide: g.project.Scanner.HandOut}
		return launch, nil
	}
	var err error
	launch.Sandbox, err = sandboxFor(g.project, r.Policy, r.server)
	return launch, err
}

// urlFlag starts the command that the ledger gives for a remote server.
const urlFlag = "--url"

// maskCommand returns the words that say in the ledger what the server is.
func (g *Gate) maskCommand() []string {
	words := g.config.Command
	if g.config.URL != "" {
		address, _, _ := strings.Cut(g.config.URL, "?") // a query may hold a credential
		words = []string{urlFlag, address}
	}
	if len(words) == 0 {
		return nil
	}
	// A secret is often known only by the flag before it, so the words are masked together.
	return strings.Split(g.project.Mask(strings.Join(words, "\t")), "\t")
}

// recordStart puts the server in the ledger, and among those that `grit status` shows.
func (g *Gate) recordStart(r *rules, e contain.Enforcement) (leave func(), err error) {
	g.served.enforcement = e
	// What a killed wrapper left unmeasured can be recorded now that the ledger is open.
	g.project.Store().Recover()
	record := ledger.Record{Kind: ledger.KindStart, Agent: g.agent, Server: g.name, Policy: r.Hash, Enforced: e.Enforced, Lacking: e.Missing}
	record.Command = g.maskedCommand()
	if _, err := g.ledger.Append(&record); err != nil {
		return nil, err
	}
	return g.project.State.Register(state.Wrapper{Agent: g.agent, Server: g.name, Monitor: g.config.Monitor, Enforced: e.Enforced, Lacking: e.Missing})
}

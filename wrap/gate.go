package wrap

import (
	"cmp"
	"context"
)

// Authorise decides whether a tool may run. Each step either passes the call
// on, or refuses it and ends it; the decision is in the ledger either way.
//
// If it returns a Call, the host runs the tool with the Call's Arguments, and
// then must call Complete. Otherwise the tool must not run, and the error is a
// *Refusal, whose Result goes to the agent.
//
// It may wait for a hook, or for another call's turn to write; ctx ends the wait.
func (g *Gate) Authorise(ctx context.Context, req Request) (*Call, error) {
	c := g.newCall(ctx, req)

	// A failure inside grit refuses the call at any step. Under Config.Monitor
	// a denial by the policy is only noted, except at the first four.
	c.step("parse", c.unambiguous) // the server will read the message as grit does
	c.step("policy", c.readPolicy) // as it is now; a broken edit refuses
	c.step("identity", c.identify) // a declared agent, and a live token if there is or must be one
	c.step("pause", c.notPaused)   // the emergency stop
	if req.resource {              // a read or a subscription: it names no tool
		c.step("path", c.containResources)
		return c.decide()
	}
	c.step("rate", c.takeRate)            // the agent's bucket, and the tool's
	c.step("tool", c.toolAllowed)         // by the policy, the agent's globs and the token's
	c.step("pin", c.pinned)               // its definition is one that was accepted
	c.step("operation", c.operationFits)  // the agent may read, or write
	c.step("class", c.classFits)          // and may do this domain:operation
	c.step("variable", c.expandVariables) // before any argument is judged
	c.judgeArguments()
	c.step("hook", c.runBeforeHooks)   // each rewrite goes through judgeArguments again
	c.step("approval", c.approvedOnce) // a person said yes to exactly this
	c.step("snapshot", c.takeSnapshot) // durable before the tool can write
	c.step("secret", c.fillSecrets)    // last, so that no hook or record sees them
	return c.decide()                  // "ledger": written, and for a write synced, before the call leaves
}

// judgeArguments is the steps whose verdict depends on the arguments.
func (c *Call) judgeArguments() {
	c.step("argument", c.argumentsMatch) // match rules; no redaction marker in a write
	c.step("path", c.containPaths)       // every reading of every path is inside the roots
	c.step("cedar", c.cedarPermits)      // can only restrict
	c.step("flow", c.labelAllows)        // what the agent has seen allows this call
}

// Complete decides what the agent learns of a call that Authorise let through.
// It measures what the call changed on disk, whatever the tool claims, and
// returns the screened result. If a step refuses, the call is undone, and the
// error is a *Refusal. The outcome is in the ledger either way.
//
// If reply.Err is set and nothing refuses, it returns no result and no error.
// If that error was a cancellation, Complete may be called again with a result
// that comes late.
func (g *Gate) Complete(ctx context.Context, c *Call, reply Reply) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receive(ctx, reply)

	c.step("timeout", c.inTime)
	c.step("size", c.underCap)
	c.step("parse", c.resultUnambiguous)
	c.always("changes", c.measure) // also after an error, a cancellation or a refusal
	if c.hasResult() {
		c.step("hook", c.runAfterHooks)
		c.step("scan", c.scanResult) // secrets, personal data and injection
		c.step("flow", c.raiseLabel) // or the result becomes a variable
	}
	c.undoIfRefused()   // "rollback"
	return c.conclude() // "ledger"
}

// step runs a check, unless an earlier one has refused the call.
func (c *Call) step(name string, check func() error) {
	if c.refusal == nil {
		c.always(name, check)
	}
}

// always runs a check. The first refusal is the one that counts.
func (c *Call) always(name string, check func() error) {
	err := check()
	c.gate.trace(name, c, err)
	switch {
	case err == nil || c.refusal != nil:
	case c.waives(err):
		c.found("would_deny", name)
		c.wouldDeny = cmp.Or(c.wouldDeny, c.refuse(name, err))
	default:
		c.refusal = c.refuse(name, err)
	}
}

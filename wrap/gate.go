package wrap

import "context"

// Authorise decides whether a tool may run. Each step either passes the call
// on, or refuses it and ends it; the decision is in the ledger either way.
//
// If it returns a Call, the host runs the tool with the Call's Arguments, and
// then must call Complete. Otherwise the tool must not run, and the error is a
// *Refusal, whose Result goes to the agent.
//
// It may wait for a hook, or for another call's turn to write; ctx ends the wait.
func (g *Gate) Authorise(ctx context.Context, req Request) (*Call, error) {
	d := g.newDecision(ctx, req)

	// A failure inside grit refuses the call at any step. Under monitoring a
	// denial is only noted, except up to the pause, or by an organisation's layer.
	d.step("parse", d.unambiguous) // the server will read the message as grit does
	d.checkOwnFiles()              // "ledger": what an open call deleted from .grit/ has come back
	d.step("policy", d.readPolicy) // as it is now; a broken edit refuses
	d.step("identity", d.identify) // a declared agent, and a live token if there is or must be one
	d.step("pause", d.notPaused)   // the emergency stop
	if req.origin.Resource {       // a resource or a prompt: it names no tool
		d.step("tool", d.resourceAllowed) // by the rules of a tool that gives the same data
		d.step("path", d.containResources)
		return d.decide()
	}
	d.step("rate", d.takeRate)            // the agent's bucket, and the tool's
	d.step("tool", d.toolAllowed)         // by the policy, the agent's globs and the token's
	d.step("pin", d.pinned)               // its definition is one that was accepted
	d.step("operation", d.operationFits)  // the agent may read, or write
	d.step("class", d.classFits)          // and may do this domain:operation
	d.step("variable", d.expandVariables) // before any argument is judged
	d.judgeArguments()
	d.step("hook", d.runBeforeHooks)   // each rewrite goes through judgeArguments again
	d.step("approval", d.approvedOnce) // a person said yes to exactly this, or for a time to its rule
	d.step("snapshot", d.takeSnapshot) // durable before the tool can write
	if d.outdated() {                  // the policy was edited while it waited
		return d.restart(req)
	}
	if d.window != nil && !g.hooked { // the call may have waited for its turn
		d.step("identity", d.identify) // its token may have been revoked
		d.step("pause", d.notPaused)   // a person may have seen enough meanwhile
		d.step("path", d.pathsUnmoved) // the calls before it may have moved links
	}
	d.step("secret", d.fillSecrets) // last, so that no hook or record sees them
	return d.decide()               // "ledger": written, and for a write synced, before the call leaves
}

// judgeArguments is the steps whose verdict depends on the arguments.
func (d *decision) judgeArguments() {
	d.step("argument", d.argumentsMatch) // match rules; no redaction marker in a write
	d.step("path", d.containPaths)       // every reading of every path is inside the roots
	if d.tool.CommandArguments != nil {
		d.step("command", d.commandAllowed) // what its syntax tree shows that it would do
	}
	d.step("cedar", d.cedarPermits) // can only restrict
	d.step("flow", d.labelAllows)   // what the agent has seen allows this call
}

// Complete decides what the agent learns of a call that Authorise let through.
// It measures what the call changed on disk, whatever the tool claims, and
// returns the screened result. If a step refuses, the call is undone, and the
// error is a *Refusal. The outcome is in the ledger either way.
//
// If reply.Err is set and nothing refuses, it returns no result and no error;
// the agent's label rises as for a result, and [Gate.Mask] masks the error's text.
// If that error was a cancellation, Complete may be called again with a result
// that comes late.
func (g *Gate) Complete(ctx context.Context, call *Call, reply Reply) ([]byte, error) {
	call.mu.Lock()
	defer call.mu.Unlock()
	c := call.newCompletion(ctx, reply)

	c.step("timeout", c.inTime)
	c.step("size", c.underCap)
	c.step("parse", c.resultUnambiguous)
	c.always("ledger", c.restoreOwnFiles)    // what it deleted from .grit/ comes back
	c.always("changes", c.measure)           // also after an error, a cancellation or a refusal
	c.always("approval", c.recordClientsYes) // a held call that its client has run
	if c.hasResult() {
		c.step("hook", c.runAfterHooks)
		c.step("scan", c.scanResult)    // secrets, personal data and injection
		c.step("size", c.stillUnderCap) // with its markers
		c.step("flow", c.raiseLabel)    // or the result becomes a variable
	} else if c.errorMayBeShown() {
		c.step("flow", c.raiseLabelForError)
	}
	c.undoIfRefused()   // "rollback"
	c.endWatch()        // if the policy changed during the call, the old one holds too
	return c.conclude() // "ledger"
}

// step runs a check, unless an earlier one has refused the call.
func (r *review) step(name string, check func() error) {
	if r.refusal == nil {
		r.always(name, check)
	}
}

// always runs a check. The first refusal is the one that counts.
func (r *review) always(name string, check func() error) {
	err := r.run(name, check)
	if r.refusal == nil && r.waivable(err) {
		r.waive(name, err)
		err = r.askOrganisation(name, check, err)
	}
	if r.refusal == nil && err != nil {
		r.refusal = r.refuse(name, err)
	}
}

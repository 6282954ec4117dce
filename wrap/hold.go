package wrap

import (
	"fmt"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/state"
)

// renotifyAfter keeps an agent that retries a held call from flooding the person with notices.
const renotifyAfter = time.Minute

// hold keeps a call that is in the ledger as held, and tells the person of it.
func (d *decision) hold(r *Refusal) error {
	store, call := d.gate.project.State, d.heldCall()
	before, _, err := store.Lookup(call)
	if err == nil {
		err = store.Describe(call, d.holdingRules(), d.named)
	}
	if err == nil {
		err = store.Hold(r.ID, call, r.Reason)
	}
	if err != nil {
		return err
	}
	if d.earlier != nil && d.origin.Retry {
		d.gate.rounds.expect(d.round(d.origin.State), *d.earlier) // this round has not been made after all
	}
	if time.Since(before.Time).Abs() > renotifyAfter {
		d.notify(r)
	}
	return nil
}

// notify leaves the arguments out, since the line may be shown on a locked screen, or sent far away.
func (d *decision) notify(r *Refusal) {
	if len(d.rules.Notify) == 0 {
		return
	}
	g := d.gate
	line := fmt.Sprintf("grit: call %s is held in %s: %s/%s by agent %s; run `grit approve %s` there", r.ID, g.project.Root, g.name, r.tool, g.agent, r.ID)
	g.notifier.Notify(d.rules.Notify, text.Escape(line), func(err error) { g.notef("%v", err) })
}

// ask returns what a person is asked about a held call.
func (d *decision) ask(call state.Call, why string) string {
	const most = 4000
	shown := strings.Join(d.gate.project.Preview(call, d.named).Lines(), "\n")
	if len(shown) > most {
		shown = fmt.Sprintf("%s\n(cut short; `grit approve` shows all %d bytes)", text.Clip(shown, most), len(shown))
	}
	return fmt.Sprintf("grit: %s wants to call %s:\n%s\nIt needs your approval: %s",
		text.Escape(d.gate.agent), text.Escape(d.fullName()), shown, text.Escape(d.gate.project.Mask(text.Clip(why, 2000))))
}

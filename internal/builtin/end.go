package builtin

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// formatterTime is how long after a write a change to its files is still that
// call's. People run formatters in hooks of their own, which may end after grit's.
const formatterTime = 10 * time.Second

// end completes a call that this process has taken.
func (s *session) end(call conversation.Call, end host.End) (host.Screened, error) {
	gate, err := s.gate()
	if err != nil {
		return host.Screened{}, err
	}
	// The stamps come before the measurement, so that no change falls between the two.
	call.Ended, call.Stamps = time.Now(), changeTimes(call.Named)
	screened, err := gate.Complete(s.ctx, call.Ticket, end)
	if err == nil && end.Err == nil && call.Named != nil {
		s.report(s.calls.Put(call, false))
	} else {
		s.report(s.calls.Remove(call))
	}
	return screened, err
}

// endUnattended ends a call whose output nobody is waiting for, unless another process is doing so.
func (s *session) endUnattended(call conversation.Call, end host.End) error {
	release := s.calls.Take(call)
	if release == nil {
		return nil
	}
	defer release()
	if !call.Ended.IsZero() {
		return errors.Join(s.amend(call), s.calls.Remove(call))
	}
	if err := s.findTicket(&call); err != nil || call.Ticket == nil {
		return err
	}
	_, err := s.end(call, end)
	return err
}

// findTicket looks in the ledger for a call whose hook was killed before it had
// stored the ticket. If the call was never recorded, it forgets the call.
func (s *session) findTicket(call *conversation.Call) error {
	if call.Ticket != nil {
		return nil
	}
	gate, err := s.gate()
	if err != nil {
		return err
	}
	passes, err := gate.Unended(call.Conversation, call.Began)
	if err != nil {
		return err
	}
	// The list is read second, so that it has the owner of each of those that has one.
	open, err := s.calls.List()
	if err != nil {
		return err
	}
	for _, pass := range passes {
		switch {
		case slices.ContainsFunc(open, func(other conversation.Call) bool { return other.Record == pass.Record }):
		case slices.ContainsFunc(open, func(other conversation.Call) bool {
			return other.Conversation == call.Conversation && other.BeingJudged()
		}):
			return nil // it may be that one's, so a later event tries again
		default:
			call.Record, call.Ticket = pass.Record, pass.Ticket
			return nil
		}
	}
	return s.calls.Remove(*call)
}

// amend gives a write what a formatter has since done to its files.
func (s *session) amend(call conversation.Call) error {
	now := changeTimes(call.Named)
	if slices.Equal(now, call.Stamps) || slices.Max(now) > call.Ended.Add(formatterTime).UnixNano() {
		return nil
	}
	// A file that has gone cannot say when it went.
	for i, stamp := range now {
		if stamp == 0 && call.Stamps[i] != 0 && time.Since(call.Ended) > formatterTime {
			return nil
		}
	}
	gate, err := s.gate()
	if err != nil {
		return err
	}
	return gate.Amend(s.ctx, call.Ticket)
}

// changedLate reports whether a file that a write named may have changed long
// after the write began. A write takes a moment, so if it has no end, a person
// has more likely refused it, and then edited the file by hand.
func changedLate(call conversation.Call) bool {
	due := call.Began.Add(formatterTime)
	return slices.ContainsFunc(changeTimes(call.Named), func(stamp int64) bool {
		return stamp > due.UnixNano() || stamp == 0 && time.Now().After(due)
	})
}

// changeTimes returns when each file last changed, or 0 for one that is absent.
func changeTimes(paths []string) []int64 {
	times := make([]int64, len(paths))
	for i, path := range paths {
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); err == nil {
			times[i] = st.Ctim.Nano()
		}
	}
	return times
}

// endWhere ends each call for which over is true, as one whose end never came.
func (s *session) endWhere(over func(conversation.Call) bool) error {
	open, err := s.calls.List()
	for _, call := range open {
		if !call.BeingJudged() && over(call) {
			err = errors.Join(err, s.endUnattended(call, host.End{Err: host.ErrNoEnd, Doubtful: changedLate(call)}))
		}
	}
	return err
}

// endCallsThatAreOver ends the calls that the event shows to be over, and those whose client has gone.
func (x *handler) endCallsThatAreOver() error {
	return x.endWhere(func(call conversation.Call) bool {
		if !call.Ended.IsZero() && time.Since(call.Ended) > formatterTime {
			return true
		}
		return x.owns(call) && x.showsOver(call) || call.Ended.IsZero() && clientHasGone(call)
	})
}

// clientHasGone is true also after a restart of the machine, though not for a client in another container.
func clientHasGone(call conversation.Call) bool {
	return call.Process.Ended() || call.Process.Boot() != lineage.Boot()
}

// showsOver reports whether the event shows that a call of its conversation is over.
func (x *handler) showsOver(call conversation.Call) bool {
	e, moment := x.event, x.client.momentOf(x.event.name)
	if !call.Ended.IsZero() { // a write that waits for a formatter
		return moment == beforeTool || moment == promptStart || moment == sessionEnd
	}
	switch moment {
	case sessionEnd:
		return true
	case promptStart, promptEnd, subagentEnd: // a subagent in the background outlasts its prompt
		return call.Subagent == e.subagent
	case beforeTool:
		return call.Serial && call.Subagent == e.subagent && call.ID != e.parentID
	case afterBatch:
		for listed := range e.batch.Elements() {
			if listed.Get("tool_use_id").Is(call.ID) {
				return true
			}
		}
	}
	return false
}

// EndOpenCalls measures the calls in a project whose end has not come, so that
// they can be undone. It leaves a call that this process is running inside.
// Unless all is set, it also leaves those whose client is still there.
func (h Hook) EndOpenCalls(ctx context.Context, root string, all bool) error {
	var failed error
	s := h.newSession(ctx, root, func(err error) { failed = errors.Join(failed, err) })
	ancestors := lineage.Ancestors()
	s.report(s.endWhere(func(call conversation.Call) bool {
		if !call.Ended.IsZero() {
			return all || time.Since(call.Ended) > formatterTime
		}
		return clientHasGone(call) || all && !call.Holds(ancestors)
	}))
	s.close(true)
	return failed
}

// LeftOpen returns the records of the calls that EndOpenCalls would end only
// with all set, and ends none. A write that has ended gets what a formatter has
// done so far, as it would from an undo, and goes on waiting for more.
func (h Hook) LeftOpen(ctx context.Context, root string) (records []uint64, failed error) {
	s := h.newSession(ctx, root, func(err error) { failed = errors.Join(failed, err) })
	ancestors := lineage.Ancestors()
	open, err := s.calls.List()
	s.report(err)
	for _, call := range open {
		if call.Ended.IsZero() {
			if call.Record != 0 && !call.Holds(ancestors) {
				records = append(records, call.Record)
			}
		} else if release := s.calls.Take(call); release != nil {
			s.report(s.amend(call))
			release()
		}
	}
	s.close(true)
	return records, failed
}

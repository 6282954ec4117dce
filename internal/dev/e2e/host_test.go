package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/wrap"
)

// A goHost drives the gate as a Go program does. No relay has looked at what it passes in.
type goHost struct {
	*wrap.Gate
	p *testkit.Project
}

// hostIn sets HOME, so its test cannot be parallel.
func hostIn(t *testing.T, p *testkit.Project, monitor bool) goHost {
	t.Helper()
	t.Setenv("HOME", p.Home)
	gate, err := wrap.Open(wrap.Config{Dir: p.Dir, Server: "test", Monitor: monitor})
	p.Must(err)
	t.Cleanup(func() { gate.Close() })
	return goHost{gate, p}
}

func (h goHost) begin(tool, arguments string) *wrap.Call {
	h.p.T.Helper()
	call, err := h.Authorise(context.Background(), wrap.Request{Tool: tool, Arguments: []byte(arguments)})
	h.p.Must(err)
	return call
}

func (h goHost) wantRefusal(err error, step string, says ...string) {
	h.p.T.Helper()
	refusal, ok := errors.AsType[*wrap.Refusal](err)
	if !ok || refusal.Step != step {
		h.p.T.Fatalf("want a refusal at %s, got %v", step, err)
	}
	wantParts(h.p.T, refusal.Error(), says...)
}

var emptyReply = wrap.Reply{Result: []byte(`{"content":[]}`)}

func TestGoHostCannotPassAnAmbiguousCall(t *testing.T) {
	h := hostIn(t, testkit.NewProject(t, toolEntry(`"*"`, onlyReads)), false)
	for _, c := range [][2]string{
		{"echo", `{"a":1,"a":2}`},
		{"echo", `{"a":1} {"b":2}`},
		{"echo", `{"a":`},
		{"echo", "{\"a\":\"\xff\"}"},
		{"", `{}`},
	} {
		_, err := h.Authorise(t.Context(), wrap.Request{Tool: c[0], Arguments: []byte(c[1])})
		h.wantRefusal(err, "parse")
	}
}

func TestGoHostCannotPassAnAmbiguousResult(t *testing.T) {
	h := hostIn(t, testkit.NewProject(t, toolEntry("echo", onlyReads)), false)
	for _, result := range []string{`{"a":1,"a":2}`, `{"content":[]} {}`, `["text"]`, `"text"`} {
		_, err := h.Complete(t.Context(), h.begin("echo", `{}`), wrap.Reply{Result: []byte(result)})
		h.wantRefusal(err, "parse")
	}
}

func TestResultAfterTheDeadlineIsRefusedAndUndone(t *testing.T) {
	p := testkit.NewProject(t, toolEntry("write", namesPath, `timeout = "1ms"`))
	h := hostIn(t, p, false)
	call := h.begin("write", `{"path":"a"}`)
	p.Write("a", "late")
	time.Sleep(time.Until(call.Deadline) + time.Millisecond)
	_, err := h.Complete(t.Context(), call, emptyReply)
	h.wantRefusal(err, "timeout", "undone")
	p.WantFile("a", testkit.Absent)
}

func TestMonitoredCallHasNoDeadline(t *testing.T) {
	h := hostIn(t, testkit.NewProject(t, toolEntry("echo", onlyReads, `timeout = "1ms"`)), true)
	if call := h.begin("echo", `{}`); !call.Deadline.IsZero() {
		t.Fatalf("the deadline is %v", call.Deadline)
	}
}

func TestFirstRefusalOfAResultIsTheOneThatCounts(t *testing.T) {
	p := testkit.NewProject(t, toolEntry("write", namesPath, `max_result = "1KiB"`, `stray = "undo"`))
	h := hostIn(t, p, false)
	call := h.begin("write", `{"path":"a"}`)
	p.Write("stray", "")
	_, err := h.Complete(t.Context(), call, wrap.Reply{Result: fmt.Appendf(nil, `{"content":[],"pad":"%2000s"}`, "")})
	h.wantRefusal(err, "size")
}

func TestCancelledCallIsNotUndoneForAStrayChange(t *testing.T) {
	p := testkit.NewProject(t, toolEntry("write", namesPath, `stray = "undo"`))
	h := hostIn(t, p, false)
	call := h.begin("write", `{"path":"a"}`)
	p.Write("a", "the call's")
	p.Write("mine", "a person's")
	_, err := h.Complete(t.Context(), call, wrap.Reply{Err: context.Canceled})
	p.Must(err)
	p.WantFile("a", "the call's")
	p.WantFile("mine", "a person's")
}

func TestWriteWhoseOutcomeCannotBeRecordedSaysThatItRemains(t *testing.T) {
	p := testkit.NewProject(t, toolEntry("write", namesPath))
	h := hostIn(t, p, false)
	call := h.begin("write", `{"path":"a"}`)
	p.Write("a", "new")
	p.Must(os.RemoveAll(p.Path(".grit/audit")))
	p.Write(".grit/audit", "")
	_, err := h.Complete(t.Context(), call, emptyReply)
	h.wantRefusal(err, "ledger", "its changes remain", "grit rollback "+call.ID)
	p.WantFile("a", "new")
}

// A call that kept its turn would leave the next one shared, and a shared call gets no warning of a stray change.
func TestCallThatHasEndedIsNoLongerOpen(t *testing.T) {
	for name, end := range map[string]func(h goHost){
		"denied after its snapshot": func(h goHost) {
			_, err := h.Authorise(t.Context(), wrap.Request{Tool: "pay"})
			h.wantRefusal(err, "secret")
		},
		"completed": func(h goHost) {
			_, err := h.Complete(t.Context(), h.begin("write", `{"path":"a"}`), emptyReply)
			h.p.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := testkit.NewProject(t, toolEntry("write", namesPath)+toolEntry("pay", `secrets = { key = "absent" }`))
			h := hostIn(t, p, false)
			end(h)
			call := h.begin("write", `{"path":"a"}`)
			p.Write("stray", "")
			result, err := h.Complete(t.Context(), call, emptyReply)
			p.Must(err)
			wantParts(t, string(result), "did not name")
		})
	}
}

func TestWriteGivesUpItsTurnAtOnce(t *testing.T) {
	p := testkit.NewProject(t, toolEntry("write", namesPath))
	h := hostIn(t, p, false)
	for _, reply := range []wrap.Reply{emptyReply, {Err: context.Canceled}} {
		_, err := h.Complete(t.Context(), h.begin("write", `{"path":"a"}`), reply)
		p.Must(err)

		// A turn that was kept would lapse by itself, so only the lock shows the difference.
		turn := flock.New(p.Path(".grit/snapshots/turn"))
		free, err := turn.TryLock()
		turn.Close()
		if !free {
			t.Fatalf("the turn is still taken (%v)", err)
		}
	}
}

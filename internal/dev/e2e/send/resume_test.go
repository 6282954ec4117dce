package send

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/grit-mcp/grit/ledger"
)

// many calls take several requests.
const many = 4000

func TestItGoesOnFromWhereItStopped(t *testing.T) {
	w := newWorld(t)
	w.wantSend(1, "there is no audit chain", "hint: ")
	w.call("echo", `{}`)
	before := w.Read(".grit/audit/000001.jsonl")
	w.send()
	w.has(w.send(), "nothing new")
	w.wantRequests(1)
	w.WantFile(".grit/audit/000001.jsonl", before)

	w.call("write", `{"path":"a"}`)
	w.has(w.send(), "sent 1 call,")
	w.wantStory("tools/call echo ok; tools/call write ok")

	// A record that is no call still moves the head.
	w.Grit("pause")
	w.has(w.send(), "sent 0 calls, and the head")
	w.wantAttributes(w.heads()[2].Attributes, "grit.head="+w.Read(".grit/audit/head"))
}

func TestARefusedBatchGoesAgainAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.fill(many)
	w.answerWith(func(out http.ResponseWriter, r request) bool { return r.number == 2 && refuse(400, "")(out, r) })
	w.wantSend(1, "sent ", "400 Bad Request", "goes at the next run")
	w.wantRequests(2)
	w.send()
	w.wantEachOnce()
	requests := w.seen()
	if requests[1].body != requests[2].body {
		t.Error("the batch was another when it went again")
	}
	for _, r := range requests {
		if len(r.body) > 1<<20 {
			t.Errorf("a request has %d bytes", len(r.body))
		}
	}
}

func TestAKilledSenderLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.fill(many)
	w.answerWith(func(_ http.ResponseWriter, r request) bool {
		if r.number == 2 {
			<-r.Context().Done()
		}
		return r.number == 2
	})
	sender := w.follow()
	w.Eventually("the second request", func() bool { return len(w.seen()) == 2 })

	// A sender that waits holds nothing that a call needs.
	w.Grit("call", "--name", "test", "write", `{"path":"a"}`, "--", "testserver")
	w.Must(sender.Cmd.Process.Kill())
	sender.Wait()
	w.send()
	w.wantEachOnce()
}

func TestSendersAtOnceSendEachCallOnce(t *testing.T) {
	w := newWorld(t)
	w.setenv("OTEL_EXPORTER_OTLP_TIMEOUT=80000")
	w.fill(many)
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			if out, err := w.sh("grit audit send"); err != nil {
				t.Error(err, out)
			}
		})
	}
	senders.Wait()
	w.wantEachOnce()
}

func TestASenderDoesNotWaitForAnotherForEver(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.answerWith(refuse(503, ""))
	w.follow()
	w.Eventually("a request", func() bool { return len(w.seen()) > 0 })
	w.setenv("OTEL_EXPORTER_OTLP_TIMEOUT=200")
	w.wantSend(1, "another `grit audit send` is still sending")
}

func TestARunningCallIsSentWhenItEnds(t *testing.T) {
	w := newWorld(t)
	l := w.openLedger()
	slow := w.begin(l, "slow")
	w.begin(l, "abandoned")
	w.fill(1)
	w.send()
	w.wantStory("tools/call echo ok")

	w.fill(1000) // the result then stands far from its call
	w.send()
	w.append(l, ledger.Record{Kind: ledger.KindResult, Ref: slow, Outcome: ledger.Error})
	w.has(w.send(), "sent 1 call")
	w.Must(l.Close())
	w.has(w.send(), "sent 1 call")
	w.has(w.story(), "echo ok; tools/call slow error; tools/call abandoned interrupted")
	w.wantEachOnce()
}

func TestACallThatEndsDuringARunIsNotTakenForInterrupted(t *testing.T) {
	w := newWorld(t)
	w.fill(many)
	l := w.openLedger()
	last := w.begin(l, "last")
	w.answerWith(func(_ http.ResponseWriter, r request) bool {
		if r.number == 1 {
			l.Append(&ledger.Record{Kind: ledger.KindResult, Ref: last})
			l.Close()
		}
		return false
	})
	w.send()
	w.send()
	w.wantEachOnce()
}

func TestWhatIsFoundLaterIsAnUpdate(t *testing.T) {
	w := newWorld(t)
	l := w.openLedger()
	id := w.begin(l, "slow")
	w.append(l, ledger.Record{Kind: ledger.KindResult, Ref: id, Outcome: ledger.Cancelled})
	w.send()
	w.append(l, ledger.Record{Kind: ledger.KindChanges, Ref: id, Changes: []ledger.Change{{Path: "late", Kind: "created"}}})
	w.send()
	w.send()
	w.wantStory("tools/call slow cancelled; grit update cancelled")
	call, update := w.entries()[0], w.entries()[1]
	if update.TraceID != call.TraceID || update.ParentSpanID != call.SpanID || update.SpanID == call.SpanID {
		t.Errorf("%+v is not below %+v", update, call)
	}
	w.wantAttributes(update.Attributes, "grit.id="+id.String(), "grit.changes=1")
}

func TestACallThatItsClientAsksAboutWaitsForTheAnswer(t *testing.T) {
	w := newWorld(t)
	c := w.startHooks("claude")
	call := c.BeforeShell("git push --force")
	w.send()
	w.wantStory("")
	call.After("pushed")
	w.send()
	w.wantStory("execute_tool shell ok")
	if got := w.entries()[0].Attributes; got["grit.decision"] != "held" || got["grit.approver"] == "" {
		t.Errorf("want the approval in %v", got)
	}

	// This client cannot ask, so the call is over.
	w.StartClient("codex", "other").Start("startup").BeforeShell("git push --force origin")
	w.send()
	w.wantStory("execute_tool shell ok; execute_tool shell held")
}

func TestTheHeadCoversALiveWrappersNewestCall(t *testing.T) {
	w := newWorld(t)
	l := w.openLedger()
	last := w.append(l, ledger.Record{Kind: ledger.KindResult, Ref: w.begin(l, "echo")})
	w.answerWith(func(http.ResponseWriter, request) bool { return l.Close() != nil }) // it signs, at the latest, now
	w.has(w.send(), "sent 1 call, and the head of record "+last.String())
}

func TestFollow(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			follower := w.follow() // before there is a chain
			s := w.Guard()
			slow := s.BeginCall("read", `{"path":"go","await":"go"}`)
			s.MustCall("echo", `{}`)
			w.awaitStory("tools/call echo ok")

			w.answerWith(refuse(503, ""))
			w.Write("go", "")
			s.Reply(slow)
			w.Eventually("a note", func() bool { return strings.Contains(follower.Stderr(), "trying again") })
			w.answerWith(nil)
			w.awaitStory("tools/call echo ok; tools/call read ok")

			w.Grit("audit", "restart")
			s.MustCall("write", `{"path":"a"}`)
			w.awaitStory("tools/call echo ok; tools/call read ok; tools/call write ok")

			// It ends cleanly also while it waits to try again.
			w.answerWith(refuse(503, ""))
			before := len(w.seen())
			s.MustCall("echo", `{}`)
			w.Eventually("a request", func() bool { return len(w.seen()) > before })
			w.Must(follower.Cmd.Process.Signal(signal))
			w.Must(follower.Cmd.Wait())
			w.has(follower.Stderr(), "takes spans again", "has replaced chain")
		})
	}
}

func TestAFollowerEndsAtARefusal(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.answerWith(refuse(401, ""))
	_, stderr, status := w.Try("audit", "send", "--follow")
	if status != 1 {
		t.Errorf("the status is %d", status)
	}
	w.has(stderr, "401 Unauthorized", "OTEL_EXPORTER_OTLP_HEADERS")
}

func TestRestartsLoseNoCall(t *testing.T) {
	w := newWorld(t)
	w.call("echo", `{}`)
	w.send()
	for _, tool := range []string{"write", "read"} {
		w.call(tool, `{"path":"a"}`)
		w.Grit("audit", "restart")
	}
	w.call("env", `{}`)
	w.lacks(w.wantSend(0, "has replaced chain"), "not sent")
	w.has(w.send(), "nothing new")
	w.wantStory("tools/call echo ok; tools/call write ok; tools/call read ok; tools/call env denied")
}

func TestAChainThatWasDeleted(t *testing.T) {
	w := newWorld(t)
	w.call("echo", `{}`)
	w.send()
	w.mustSh("rm -r .grit/audit")
	w.wantSend(1, "the audit chain is damaged")
	w.Grit("audit", "restart")
	w.call("env", `{}`)
	w.wantSend(0, "not sent: chain ", " is gone")
	w.wantStory("tools/call echo ok; tools/call env denied")
}

func TestNothingOfABrokenChainIsSent(t *testing.T) {
	w := newWorld(t)
	w.call("echo", `{}`)
	w.send()
	w.call("env", `{}`)
	w.call("echo", `{}`)
	w.Write(segment, strings.Replace(w.Read(segment), `"denied"`, `"allowed"`, 1))
	w.wantSend(1, "the audit chain is damaged", "grit audit verify")
	w.wantRequests(1)

	w.Grit("audit", "restart")
	w.wantSend(0, "not sent: chain ", "does not verify")
	w.lacks(w.wantSend(0, "nothing new"), "not sent")
	w.wantStory("tools/call echo ok")
}

func TestATornLineIsPassedOver(t *testing.T) {
	w := newWorld(t)
	w.call("echo", `{}`)
	w.Write(segment, w.Read(segment)+`{"v":1,"seq":4,"ti`)
	w.send()
	w.call("env", `{}`)
	w.send()
	w.wantStory("tools/call echo ok; tools/call env denied")
}

func TestADamagedCursorIsNoFreshStart(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.send()
	files, _ := filepath.Glob(w.Path(".grit/state/sent/*.json"))
	w.Write(files[0], "{")
	w.wantSend(1, "is damaged", "sends the whole ledger again")
	w.wantRequests(1)
}

func TestThousandsOfRunningCalls(t *testing.T) {
	w := newWorld(t)
	l := w.openLedger()
	var open []ledger.ID
	for range many {
		open = append(open, w.begin(l, "slow"))
	}
	w.send()
	w.wantStory("")
	for _, id := range open[1:] {
		w.append(l, ledger.Record{Kind: ledger.KindResult, Ref: id})
	}
	w.Must(l.Close())
	w.send()
	w.wantEachOnce()
}

func TestAFollowerOutlastsACallThatDeletesGritsFolder(t *testing.T) {
	w := newWorld(t)
	w.SetPolicy(policy + "sh = { paths = [] }\n")
	w.follow()
	s := w.Guard()
	s.MustCall("echo", `{}`)
	w.awaitStory("tools/call echo ok")
	w.send() // this waits until the follower has stored its place
	s.MustCall("sh", `{"script":"mv .grit ../out; rm -rf ../out/.grit; sleep 1"}`)
	w.awaitStory("tools/call echo ok; tools/call sh ok")
	w.Grit("audit", "verify")
}

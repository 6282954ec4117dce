package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const taskDone = `{ "content":[{"type":"text","text":"finished"}] }`

// A taskForm is one way in which a task begins, and its result arrives.
type taskForm struct {
	params, began string
	fetch         func(s *testkit.Session, result string) (got, unchanged string)
}

func taskStatusWith(result string) string {
	return `{"taskId":"t", "result":` + result + `,"status":"completed"}`
}

func fetchBy(s *testkit.Session, method, reply string) (got, unchanged string) {
	m := s.Request(method, `{"taskId":"t","reply":`+reply+`}`)
	return m.Line, replyLine(string(m.ID), reply)
}

var taskForms = map[string]taskForm{
	"legacy": {`"task":{}`, `{"task":{"taskId":"t","status":"working"}}`, func(s *testkit.Session, result string) (string, string) {
		return fetchBy(s, "tasks/result", result)
	}},
	"legacy, polled": {`"task":{}`, `{"task":{"taskId":"t","status":"working"}}`, func(s *testkit.Session, result string) (string, string) {
		fetchBy(s, "tasks/get", `{"taskId":"t","status":"completed"}`)
		defer fetchBy(s, "tasks/get", `{"taskId":"t","status":"completed"}`)
		return fetchBy(s, "tasks/result", result)
	}},
	"extension, polled": {modernMeta, `{"resultType":"task","taskId":"t","status":"working"}`, func(s *testkit.Session, result string) (string, string) {
		return fetchBy(s, "tasks/get", taskStatusWith(result))
	}},
	"extension, notified": {modernMeta, `{"resultType":"task","taskId":"t","status":"working"}`, func(s *testkit.Session, result string) (string, string) {
		notice := `{"jsonrpc":"2.0","method":"notifications/tasks","params":` + taskStatusWith(result) + `}`
		serverPrints(s, notice)
		return awaitMethod(s, "notifications/tasks").Line, notice
	}},
}

// begin starts a task that writes over the file a after letGo.
func (form taskForm) begin(p *testkit.Project, s *testkit.Session) {
	p.T.Helper()
	p.Write("a", "old")
	m := s.Request("tools/call", `{"name":"write","arguments":`+heldWrite(p, "a", `,"ahead":`+form.began)+`,`+form.params+`}`)
	wantLine(p.T, m, replyLine(string(m.ID), form.began))
}

func eachTaskForm(t *testing.T, writeKeys string, test func(*testing.T, taskForm, *testkit.Project, *testkit.Session)) {
	t.Parallel()
	for name, form := range taskForms {
		t.Run(name, func(t *testing.T) {
			p, s := wired(t, "", writeKeys)
			form.begin(p, s)
			test(t, form, p, s)
		})
	}
}

func TestTaskWritesAreMeasuredAndCanBeUndone(t *testing.T) {
	eachTaskForm(t, "", func(t *testing.T, form taskForm, p *testkit.Project, s *testkit.Session) {
		if got, want := fetchBy(s, "tasks/get", `{"taskId":"t","status":"working"}`); got != want {
			t.Errorf("got %s", got)
		}
		wantStory(p, "write running")
		letGo(p)
		awaitWritten(p, "a")
		for range 2 {
			if got, want := form.fetch(s, taskDone); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			p.Write("by a person", "")
		}
		wantQuietEnd(t, s)
		wantStory(p, "write ok a")
		p.Grit("rollback", "last")
		p.WantFile("a", "old")
		p.WantFile("by a person", "")
	})
}

func TestRefusedTaskResultIsUndoneOnceAndStaysWithheld(t *testing.T) {
	eachTaskForm(t, `max_result = "1KiB"`, func(t *testing.T, form taskForm, p *testkit.Project, s *testkit.Session) {
		letGo(p)
		awaitWritten(p, "a")
		for _, want := range []string{"old", "by a person"} {
			got, _ := form.fetch(s, strings.Replace(taskDone, "finished", strings.Repeat("smuggled ", 200), 1))
			if wantParts(t, got, `"step":"size"`, `"isError":true`); strings.Contains(got, "smuggled") {
				t.Errorf("got %s", got)
			}
			p.WantFile("a", want)
			p.Write("a", "by a person")
		}
		wantParts(t, story(p), "write refused a")
	})
}

func TestTaskPastItsTimeoutIsRefused(t *testing.T) {
	eachTaskForm(t, `timeout = "2s"`, func(t *testing.T, form taskForm, p *testkit.Project, s *testkit.Session) {
		p.Eventually("the timeout", func() bool { return strings.Contains(p.Read(".grit/audit/000001.jsonl"), `"step":"timeout"`) })
		got, _ := form.fetch(s, taskDone)
		wantParts(t, got, `"step":"timeout"`)
		letGo(p)
		wantQuietEnd(t, s)
	})
}

func TestTaskThatEndsWithNoResultIsStillMeasured(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ method, reply, want string }{
		"cancelled":    {"tasks/cancel", `{"taskId":"t","status":"cancelled"}`, "write cancelled a"},
		"failed":       {"tasks/get", `{"taskId":"t","status":"failed","error":{"code":1,"message":"no"}}`, "write error a"},
		"never polled": {"ping", "{}", "write error a"},
	} {
		t.Run(name, func(t *testing.T) {
			p, s := wired(t, "", "")
			taskForms["legacy"].begin(p, s)
			letGo(p)
			awaitWritten(p, "a")
			if got, want := fetchBy(s, c.method, c.reply); got != want {
				t.Errorf("got %s", got)
			}
			wantQuietEnd(t, s)
			wantStory(p, c.want)
			p.Grit("rollback", "last")
			p.WantFile("a", "old")
		})
	}
}

func TestCancellingAFetchDoesNotEndItsTask(t *testing.T) {
	p, s := wired(t, "", "")
	taskForms["legacy"].begin(p, s)
	id := s.Begin("tasks/result", `{"taskId":"t","silent":true}`)
	s.Send(cancelLine(id))
	serverPrints(s, `{"jsonrpc":"2.0","id":`+id+`,"error":{"code":0,"message":"cancelled"}}`)
	s.Reply(id)
	letGo(p)
	awaitWritten(p, "a")
	fetchBy(s, "tasks/result", taskDone)
	wantStory(p, "write ok a")
}

func TestResultOfAForgottenTaskIsWithheld(t *testing.T) {
	_, s := wired(t, "", "")
	for i := range 1025 {
		s.Request("tools/call", fmt.Sprintf(`{"name":"echo","task":{},"arguments":{"ahead":{"task":{"taskId":"%d"}}}}`, i))
	}
	wantParts(t, s.Request("tasks/result", `{"taskId":"1","reply":`+taskDone+`}`).Text(), "finished")
	wantParts(t, s.Request("tasks/result", `{"taskId":"0","reply":`+taskDone+`}`).Text(), "grit: withheld")
	wantParts(t, s.Request("tasks/get", `{"taskId":"0","reply":`+taskStatusWith(taskDone)+`}`).Text(), "grit: withheld")
}

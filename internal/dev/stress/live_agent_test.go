//go:build stress && linux

package stress

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// An agent makes calls through two wrappers, of which one refuses every result, and rolls calls back.
type agent struct {
	*testkit.Project
	diary     *diary
	name      string
	random    *rand.Rand
	databases []*database

	wrappers map[string]*process
	serial   int
	recent   []task // its latest calls
	from     ledger.ID
}

// A task is one call.
type task struct {
	label, tool string
	path        string    // the file that it changes, if any
	script      string    // for the tool sh
	database    *database // that it inserts its label in, if any
	deletesOwn  bool
}

func (a *agent) step() {
	switch choice := a.random.IntN(100); {
	case choice < 25 && len(a.recent) > 0:
		a.rollBack()
	case choice < 40:
		a.call("strict", a.choose(), a.random.IntN(8) == 0)
	default:
		a.call("plain", a.choose(), a.random.IntN(10) == 0)
	}
}

func (a *agent) choose() task {
	a.serial++
	t := task{label: fmt.Sprintf("%s call %d", a.name, a.serial), tool: "sh", path: sharedFile(a.random)}
	if a.random.IntN(3) == 0 {
		t.path = fmt.Sprint(a.name, "/", a.random.IntN(8))
	}
	edit := fmt.Sprintf("echo %s >%s", t.label, t.path)
	switch choice := a.random.IntN(100); {
	case choice < 45:
		t.tool = "write"
	case choice < 55:
		t.tool = "remove"
	case choice < 75:
		t.script = fmt.Sprintf("sleep 0.0%d; %s", a.random.IntN(5), edit)
	case choice < 90:
		t.path, t.database = "", a.databases[a.random.IntN(len(a.databases))]
		t.script = fmt.Sprintf("sqlite3 -init /dev/null -cmd %q %s %q && echo inserted", patiently[1], t.database.name, insert(t.label))
	default:
		// Others put the folder back while it is being removed, which makes rm fail.
		t.deletesOwn, t.script = true, fmt.Sprintf("rm -rf .grit; sleep 0.0%d; %s", a.random.IntN(10), edit)
	}
	return t
}

func (a *agent) call(server string, t task, kill bool) {
	if a.wrappers[server] == nil {
		a.wrappers[server] = start(a.Project, nil, "run", "--name", server, "--", "testserver")
	}
	wrapper := a.wrappers[server]
	arguments := fmt.Sprintf(`{"label":%q,"script":%q}`, t.label, t.script)
	if t.tool != "sh" {
		arguments = fmt.Sprintf(`{"label":%q,"path":%q,"content":%q}`, t.label, t.path, t.label+"\n")
	}
	began := time.Now()
	paths := []string{t.path}
	if t.database != nil {
		paths = []string{t.database.name}
	}
	defer a.diary.touch(true, paths...)()
	killed := make(chan struct{})
	if kill {
		time.AfterFunc(time.Duration(a.random.Int64N(int64(80*time.Millisecond))), func() {
			wrapper.kill()
			close(killed)
		})
	}
	reply, answered := wrapper.call(t.tool, arguments)
	if kill {
		<-killed
	}
	if kill || !answered {
		delete(a.wrappers, server)
		if end := wrapper.finish(""); !end.killed {
			a.T.Errorf("the wrapper of %s ended by itself: %+v", t.label, end)
		}
	}
	a.recent = append(a.recent[max(len(a.recent)-3, 0):], t)
	if !answered {
		a.diary.count("killed")
		return
	}

	switch step := reply.Refusal().Step; {
	case server == "strict" && step == "size":
		a.diary.count("refused")
	case step != "" || reply.Error != nil:
		a.T.Errorf("%s was stopped for no fault of its own: %s", t.label, reply.Text())
		return
	case t.database != nil && strings.HasPrefix(reply.Text(), "inserted"):
		t.database.acknowledge(t.label, began)
	}
	a.diary.count("answered")
	a.diary.write(func() { a.diary.answered = append(a.diary.answered, t.label) })
	if t.deletesOwn {
		a.diary.count("deleted .grit")
	}
}

func (a *agent) end() {
	for _, wrapper := range a.wrappers {
		if end := wrapper.finish(""); end.status != 0 {
			a.T.Errorf("a wrapper ended badly: %+v", end)
		}
	}
}

// find returns a task's call, or nil if that was not recorded, or the chain is being deleted.
func (a *agent) find(t task) *ledger.Call {
	for c, err := range ledger.Calls(a.Path(".grit"), a.from) {
		if err != nil {
			return nil
		}
		if strings.Contains(c.Arguments.Text, `"`+t.label+`"`) {
			a.from = c.ID - min(c.ID, 500)
			return c
		}
	}
	return nil
}

// rollBack undoes a recent call. That may be refused, but if it succeeds, it must hold.
func (a *agent) rollBack() {
	t := a.recent[a.random.IntN(len(a.recent))]
	force := a.random.IntN(2) == 0
	c := a.find(t)
	if c == nil || c.Window == "" {
		return
	}
	a.diary.rollingBack.Lock()
	defer a.diary.rollingBack.Unlock()
	began := time.Now()
	stdout, stderr, status := a.Try("rollback", "--json", fmt.Sprint("--force=", force), c.ID.String())
	var report struct {
		ID                 string
		Changes, Conflicts []struct{ Path string }
	}
	_ = json.Unmarshal([]byte(stdout), &report) // a failure may print none
	if status != 0 {
		// A file may change between the plan and the work, which is as safe as a conflict.
		if report.Conflicts == nil && !strings.Contains(stderr, "changed") && !strings.Contains(stderr, "nothing was rolled back") {
			a.T.Errorf("the rollback of %d failed with no conflict: %s", c.ID, stderr)
		}
		a.diary.count("rollbacks that were refused")
		return
	}
	if report.ID == "" {
		return
	}
	a.diary.write(func() { a.diary.printed = append(a.diary.printed, report.ID) })

	found := map[string]string{}
	for _, change := range report.Changes {
		found[change.Path] = a.Read(change.Path)
	}
	checked := span{began, time.Now()}
	store := openStore(a.Project)
	defer store.Close()
	result, err := store.Changes(a.T.Context(), c.Window)
	a.Must(err)
	for _, change := range result.Changes {
		now, listed := found[change.Path]
		if listed && strings.Contains(change.Path, "/") && !a.diary.touched(change.Path, checked, true) && now != earlier(a.Project, store, change) {
			a.T.Errorf("rollback %s of %d left %q in %s", report.ID, c.ID, now, change.Path)
		}
	}
	// A database's bytes change whenever it is opened, so its rows are what tell.
	if db := t.database; db != nil && slices.ContainsFunc(report.Changes, func(c struct{ Path string }) bool { return strings.HasPrefix(c.Path, db.name) }) {
		open := testkit.OpenSQLite(a.T, a.Path(db.name), patiently...)
		defer open.Close()
		if open.Run(fmt.Sprintf("select count(*) from rows where name = '%s'", t.label)) != "0" {
			a.T.Errorf("rollback %s of %d left its row in %s", report.ID, c.ID, db.name)
		}
		a.diary.count("rollbacks of a database")
	}
	a.diary.count("rollbacks that held")
}

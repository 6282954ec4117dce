//go:build stress && linux

package stress

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A hookedAgent is one conversation, which writes only in a folder of its own.
type hookedAgent struct {
	p      *testkit.Project
	client *testkit.Client
	random *rand.Rand
	usual  time.Duration // how long the last hook took that was left to finish

	ran   map[string]bool // the file that each call made, if its before-hook let it run
	kills int
}

// hook sends an event, and now and then kills the hook at a random point. It reports whether the hook finished.
func (a *hookedAgent) hook(name string, members ...string) bool {
	cmd := a.p.Command("grit", "hook", a.client.Name)
	var said strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(a.client.Compose(name, members...)), &said, &said
	began := time.Now()
	if err := cmd.Start(); err != nil {
		a.p.T.Error(err)
		return false
	}
	if a.usual > 0 && a.random.IntN(4) == 0 {
		defer time.AfterFunc(time.Duration(a.random.Int64N(int64(a.usual))), func() { _ = cmd.Process.Kill() }).Stop()
	}
	_ = cmd.Wait() // its state says it
	if !cmd.ProcessState.Exited() {
		a.kills++
		return false
	}
	a.usual = time.Since(began)
	if !cmd.ProcessState.Success() || said.Len() > 0 {
		a.p.T.Errorf("on %s, a hook that was not killed said: %s", name, said.String())
	}
	return true
}

func (a *hookedAgent) work(calls int) {
	for i := range calls {
		if i%10 == 0 {
			a.hook("Stop")
			a.client.Prompt = fmt.Sprint(i)
			a.hook("UserPromptSubmit", `"prompt":"go on"`)
		}
		file := fmt.Sprintf("%s/%d.txt", a.client.Session, i)
		call := a.client.NewCall("Bash", `{"command":"./make `+file+`"}`)
		if a.random.IntN(2) == 0 {
			call = a.client.NewCall("Write", `{"file_path":"`+file+`"}`)
		}
		// The installed hook has the client stop a call whose hook fails.
		if !a.hook("PreToolUse", call.Members()...) {
			continue
		}
		a.ran[file] = true
		if err := os.WriteFile(a.p.Path(file), []byte(file), 0o644); err != nil {
			a.p.T.Error(err)
		}
		if a.random.IntN(6) > 0 {
			a.hook("PostToolUse", append(call.Members(), `"tool_response":{"stdout":"done"}`)...)
		}
	}
}

// Hooks of several conversations overlap and are killed, and some calls never end. Each call that ran can still be undone.
func TestHooksKilledOverlappingAndUnended(t *testing.T) {
	calls := 150
	if testing.Short() {
		calls = 20
	}
	p := testkit.NewProject(t, "")
	p.InstallHooks()
	var agents []*hookedAgent
	for i := range 4 {
		name := fmt.Sprint("agent", i)
		p.Write(name+"/kept", "kept")
		agents = append(agents, &hookedAgent{p: p, client: p.StartClient("claude", name), random: rand.New(rand.NewPCG(*seed, uint64(i))), ran: map[string]bool{}})
	}
	var working sync.WaitGroup
	for _, a := range agents {
		working.Go(func() { a.work(calls) })
	}
	working.Wait()
	for _, a := range agents {
		a.usual = 0
		a.hook("SessionEnd")
	}
	p.Grit("audit", "verify")
	p.Grit("snapshots", "verify")

	undone, kills := 0, 0
	for line := range strings.Lines(p.Grit("log", "--json")) {
		var e struct {
			ID, Outcome, Summary string
			Changes              []struct{ Path string }
		}
		p.Must(json.Unmarshal([]byte(line), &e))
		file := strings.TrimPrefix(e.Summary, "./make ")
		if e.Outcome == "running" {
			t.Errorf("call %s is still running after its session", e.ID)
		}
		i := slices.IndexFunc(agents, func(a *hookedAgent) bool { return a.ran[file] })
		if i < 0 {
			continue
		}
		if !slices.ContainsFunc(e.Changes, func(c struct{ Path string }) bool { return c.Path == file }) {
			t.Fatalf("call %s made %s, but has only %v", e.ID, file, e.Changes)
		}
		p.Grit("rollback", e.ID, file)
		p.WantFile(file, testkit.Absent)
		delete(agents[i].ran, file)
		undone++
	}
	for _, a := range agents {
		kills += a.kills
		if len(a.ran) > 0 {
			t.Errorf("these calls ran, and are not in the log: %v", a.ran)
		}
		p.WantFile(a.client.Session+"/kept", "kept")
	}
	t.Logf("%d hooks killed; %d calls undone", kills, undone)
	if kills == 0 || undone == 0 {
		t.Error("nothing was tried")
	}
}

func TestHookDeniesOnAFullDisk(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	p := onSmallDisk(t)
	p.InstallHooks()
	c := p.StartClient("codex", "s").Start("startup")
	p.Write("files/large", fmt.Sprint(rand.Perm(20_000)))
	if err := os.WriteFile(p.Path(".grit/ballast"), make([]byte, 2<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk does not fill: %v", err)
	}
	if call := c.BeforeShell("rm files/large"); call.Verdict() != "deny" || !strings.Contains(call.Text(), "space") {
		t.Errorf("the hook said %q", call.Raw)
	}
	p.Must(os.Remove(p.Path(".grit/ballast")))
	c.Shell("rm files/large")
}

// A hook that waits for the ledger or the store must answer before its client gives up on it, and runs the tool.
func TestHookDeniesWhileALockIsHeld(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the hook's own deadline")
	}
	for _, lock := range []string{".grit/audit/lock", ".grit/snapshots/lock"} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "")
			p.InstallHooks()
			c := p.StartClient("gemini", "s")
			c.Shell("touch x")
			f, err := os.OpenFile(p.Path(lock), os.O_RDWR, 0)
			p.Must(err)
			defer f.Close()
			p.Must(errors.Join(unix.Flock(int(f.Fd()), unix.LOCK_EX), unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1})))
			if call := c.BeforeShell("rm x"); call.Verdict() != "deny" {
				t.Errorf("the hook said %q", call.Raw)
			}
		})
	}
}

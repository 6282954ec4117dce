//go:build stress && linux

package stress

import (
	"flag"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

var rounds = flag.Int("rounds", 0, "how often TestCommandsBesideADeletion runs each command; by default 100, or 3 with -short")

const readerPolicy = `
[servers.reader.tools.read]
mutates = false
paths = ["path"]
`

// deleteOften deletes .grit/ again and again in one call. Others put it back meanwhile, which can make rm fail.
const deleteOften = `{"script":"for i in 1 2 3 4 5 6 7 8; do rm -rf .grit 2>/dev/null; sleep 0.00$i; done"}`

// While calls keep deleting .grit/, other calls and a person's commands answer as they would at any other time.
func TestCommandsBesideADeletion(t *testing.T) {
	total := 100
	if testing.Short() {
		total = 3
	}
	if *rounds > 0 {
		total = *rounds
	}
	p := testkit.NewProject(t, livePolicy+readerPolicy)
	p.Write("notes", "old\n")
	p.Grit("call", "--name", "plain", "write", `{"path":"notes","content":"new\n"}`, "--", "testserver")
	id := p.Log()[0].ID
	set := p.Command("grit", "vault", "set", "TOKEN")
	set.Stdin = strings.NewReader("a value for the vault")
	p.Must(set.Run())
	stricter := filepath.Join(p.Out, "stricter.toml")
	p.Write(stricter, "version = 1\n"+livePolicy+readerPolicy)

	done := make(chan struct{})
	var deleting sync.WaitGroup
	deleting.Go(func() { keepDeleting(p, done) })
	defer deleting.Wait()
	defer close(done)

	reader := p.Guard("--name", "reader")
	for range total {
		for range 50 {
			if text := reader.Call("read", `{"path":"notes"}`).Text(); text != "new\n" {
				t.Errorf("a wrapper's read gave %q", text)
			}
		}
		for _, c := range []struct{ command, want string }{
			{`call --name reader read {"path":"notes"} -- testserver`, "new"},
			{"vault list", "TOKEN"},
			{"log", "notes"},
			{"log --json -n 1000000", `"notes"`},
			{"log --since 1h notes", "notes"},
			{"show " + id, "+new"},
			{"diff " + id, "+new"},
			{"rollback --dry-run " + id, "would restore notes"},
			{"undo --dry-run " + id, "notes"},
			{"snapshots verify", ""},
			{"status", "records"},
			{"audit verify", "records"},
			{"audit export " + filepath.Join(p.Out, "export"), ""},
			{"report " + id + " -o " + filepath.Join(p.Out, "report.html"), ""},
			{"recheck --policy " + stricter + " " + id, ""},
			{`explain plain write {"path":"notes"}`, "allowed"},
		} {
			stdout, stderr, status := p.Try(strings.Fields(c.command)...)
			if status != 0 || !strings.Contains(stdout, c.want) {
				t.Errorf("grit %s: status %d, and %q is wanted in: %.300s%s", c.command, status, c.want, stdout, stderr)
			}
		}
	}
}

func keepDeleting(p *testkit.Project, done <-chan struct{}) {
	wrapper := start(p, nil, "run", "--name", "plain", "--", "testserver")
	for calls := 0; ; calls++ {
		select {
		case <-done:
			if end := wrapper.finish(""); end.status != 0 || calls == 0 {
				p.T.Errorf("after %d calls the wrapper ended so: %+v", calls, end)
			}
			return
		default:
		}
		reply, answered := wrapper.call("sh", deleteOften)
		if !answered || reply.Refusal().Step != "" {
			p.T.Errorf("a deleting call failed: %s", reply.Text())
		}
	}
}

//go:build stress && linux

package stress

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A save is one version of a file that the person wrote.
type save struct {
	path, content string
	span
	replaced bool // by the person, who so gave it up
}

// person saves new files of their own, and those that the agents work on, as editors of both kinds do.
func (d *diary) person(p *testkit.Project, random *rand.Rand) (step, end func()) {
	saved := map[string]*save{}
	return func() {
		s := &save{path: sharedFile(random), content: fmt.Sprintf("the person's version %05d\n", len(saved))}
		if random.IntN(2) == 0 {
			s.path = fmt.Sprint("mine/", len(saved))
		}
		write := saveByRename
		if random.IntN(3) == 0 {
			write = saveInPlace
		}
		s.from = time.Now()
		done := d.touch(false, s.path)
		old := write(p, s)
		done()
		s.to = time.Now()
		d.write(func() {
			if earlier := saved[old]; earlier != nil {
				earlier.replaced = true
			}
			saved[s.content], d.saves = s, append(d.saves, s)
		})
	}, func() {}
}

// saveByRename returns what it replaced. An exchange tells that for sure, whoever else is at work.
func saveByRename(p *testkit.Project, s *save) (old string) {
	next := filepath.Join(p.Out, "saving")
	p.Write(next, s.content)
	for {
		err := unix.Renameat2(unix.AT_FDCWD, next, unix.AT_FDCWD, p.Path(s.path), unix.RENAME_EXCHANGE)
		if err == nil {
			old = p.Read(next)
			p.Must(os.Remove(next))
			return old
		}
		err = unix.Renameat2(unix.AT_FDCWD, next, unix.AT_FDCWD, p.Path(s.path), unix.RENAME_NOREPLACE)
		if err != unix.EEXIST {
			p.Must(err)
			return ""
		}
	}
}

func saveInPlace(p *testkit.Project, s *save) string {
	f, err := os.OpenFile(p.Path(s.path), os.O_RDWR|os.O_CREATE, 0o644)
	p.Must(err)
	defer f.Close()
	old, err := io.ReadAll(f)
	p.Must(err)
	p.Must(f.Truncate(0))
	_, err = f.WriteAt([]byte(s.content), 0)
	p.Must(err)
	return string(old)
}

func openStore(p *testkit.Project) *snap.Store {
	return snap.Open(p.Dir, snap.Options{KeyDir: filepath.Join(p.Home, ".config/grit")})
}

// earlier returns what a change's path held before it.
func earlier(p *testkit.Project, store *snap.Store, c snap.Change) string {
	if c.Kind == snap.Created || c.Before.Mode.IsDir() {
		return testkit.Absent
	}
	content, err := io.ReadAll(store.Content(c.Before))
	p.Must(err)
	return string(content)
}

// wantEverySave brings back each version that is not on disk, by an id that the log lists.
//
// Two kinds are not grit's to keep: one that the person replaced, and one that was
// saved while a tool was at work on the same file, which no snapshot came between.
func (d *diary) wantEverySave(p *testkit.Project, entries []*ledger.Call) {
	store := openStore(p)
	replacedBy := map[[2]string]ledger.ID{}
	for _, e := range entries {
		if e.Window == "" || e.Outcome == ledger.Denied {
			continue
		}
		result, err := store.Changes(p.T.Context(), e.Window)
		p.Must(err)
		for _, c := range result.Changes {
			if dir := filepath.Dir(c.Path); dir == "shared" || dir == "mine" {
				replacedBy[[2]string{c.Path, earlier(p, store, c)}] = e.ID
			}
		}
	}
	p.Must(store.Close())

	var gone []*save
	for _, s := range d.saves {
		switch _, stored := replacedBy[[2]string{s.path, s.content}]; {
		case p.Read(s.path) == s.content:
			d.count("saves on disk")
		case stored:
			gone = append(gone, s)
		case s.replaced:
			d.count("saves that the person replaced")
		case d.touched(s.path, s.span, false):
			d.count("saves that a running tool replaced")
		default:
			p.T.Errorf("%q, saved in %s at %s, is lost\n%s", s.content, s.path, s.to.Format(time.StampMicro), historyOf(s.path, s.to, entries))
		}
	}
	for _, s := range gone {
		p.Grit("rollback", "--force", replacedBy[[2]string{s.path, s.content}].String(), s.path)
		p.WantFile(s.path, s.content)
		d.count("saves brought back")
	}
}

// historyOf lists what was recorded around a time, for the reader of a failure.
func historyOf(path string, at time.Time, entries []*ledger.Call) (text string) {
	for _, e := range entries {
		if e.Time.Sub(at).Abs() > time.Second {
			continue
		}
		text += fmt.Sprintf("%d %s +%v %s %s %d %.70s", e.ID, e.Time.Local().Format(time.StampMicro), e.Duration, e.Kind, e.Outcome, e.Undoes, e.Arguments.Text)
		for _, c := range e.Changes {
			if c.Path == path {
				text += fmt.Sprintf(" %+v", c)
			}
		}
		text += "\n"
	}
	return text
}

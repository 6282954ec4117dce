package state

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func newStore(t testing.TB) *Store { return Open(filepath.Join(t.TempDir(), "state"), nil) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	hourly = Rate{"agent a", 1, time.Hour}
	write  = Call{"a", "files", "write", []byte(`{"path":"x","content":"y"}`)}
)

// fill stores one of everything, and returns the ID of the value.
func fill(t *testing.T, s *Store) string {
	must(s.Take(hourly))
	must(s.Tag())
	check(t, s.Raise("a", Label{Untrusted: "call 3, web/fetch"}))
	check(t, s.Hold("7", write, "the policy asks"))
	return must(s.Put(Value{"a", Label{Secret: "call 4"}, []byte(`"text"`)}))
}

func TestGolden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		id := fill(t, s)
		must(s.Approve(must(s.Find("7"))))
		defer must(s.Register(Wrapper{Agent: "a", Server: "files", Enforced: []string{"files"}}))()
		vary := strings.NewReplacer("$ID", id, "$TAG", must(s.Tag()), "$PID", fmt.Sprint(os.Getpid()))
		for _, want := range must(txtar.ParseFile("testdata/golden.txtar")).Files {
			paths := must(filepath.Glob(s.path(vary.Replace(want.Name))))
			if len(paths) != 1 {
				t.Errorf("%s matches %q", want.Name, paths)
			} else if got := string(must(os.ReadFile(paths[0]))); got != vary.Replace(string(want.Data)) {
				t.Errorf("%s holds %s", want.Name, got)
			}
		}
	})
}

func TestReadingAndPeekingCreateNothing(t *testing.T) {
	s := newStore(t)
	fill(t, s.Peek())
	must(s.Paused())
	must(s.Resume())
	must(s.Take(Rate{Key: "no limit"}))
	must(s.Clear("a"))
	must(s.Redeem(write))
	must(s.Held())
	must(s.Running())
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("the folder was created")
	}
}

func TestDamagedStateIsAnError(t *testing.T) {
	s := newStore(t)
	id := fill(t, s)
	for _, path := range append(must(filepath.Glob(s.path("*.json"))), must(filepath.Glob(s.path("*/*.json")))...) {
		check(t, os.WriteFile(path, []byte("{"), 0o600))
	}
	underFile := Open(s.path("tag.json"), nil)
	for name, try := range map[string]func() error{
		"Take":   func() error { _, err := s.Take(hourly); return err },
		"Tag":    func() error { _, err := s.Tag(); return err },
		"Label":  func() error { _, err := s.Label("a"); return err },
		"Raise":  func() error { return s.Raise("a", Label{Secret: "x"}) },
		"Hold":   func() error { return s.Hold("8", write, "") },
		"Redeem": func() error { _, err := s.Redeem(write); return err },
		"Held":   func() error { _, err := s.Held(); return err },
		"Get":    func() error { _, err := s.Get("a", id); return err },
		"Paused": func() error { _, err := underFile.Paused(); return err },
	} {
		if err := try(); hint.Of(err) == "" || !strings.Contains(err.Error(), s.dir) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPause(t *testing.T) {
	s := newStore(t)
	for i, step := range []struct {
		do              func() (bool, error)
		changed, paused bool
	}{{s.Pause, true, true}, {s.Pause, false, true}, {s.Resume, true, false}, {s.Resume, false, false}} {
		if changed, paused := must(step.do()), must(s.Paused()); changed != step.changed || paused != step.paused {
			t.Errorf("step %d: changed %v, paused %v", i, changed, paused)
		}
	}
}

func TestTagIsStableAndTheProjectsOwn(t *testing.T) {
	s := newStore(t)
	tag := must(s.Tag())
	if len(tag) != 8 || must(Open(s.dir, nil).Tag()) != tag || must(s.Tag()) != tag || must(newStore(t).Tag()) == tag {
		t.Errorf("tag %q", tag)
	}
}

func TestLabelOnlyRises(t *testing.T) {
	s := newStore(t)
	for _, by := range []Label{{Untrusted: "first"}, {}, {Untrusted: "second", Secret: "third"}, {Secret: "fourth"}} {
		check(t, s.Raise("a", by))
	}
	check(t, s.Raise("b", Label{Secret: "other"}))
	if was := must(s.Clear("a")); was != (Label{"first", "third"}) {
		t.Errorf("the label was %v", was)
	}
	if labels := must(s.Labels()); len(labels) != 1 || labels["b"] != (Label{Secret: "other"}) {
		t.Errorf("left %v", labels)
	}
}

func TestValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		const raw = `{"n":9007199254740993,"s":"\ud800` + "\xff" + `"}`
		id := must(s.Put(Value{"a", Label{Untrusted: "web"}, []byte(raw)}))
		if v := must(s.Get("a", id)); string(v.JSON) != raw || v.Label.Untrusted != "web" {
			t.Errorf("got %+v", v)
		}
		for _, bad := range [][2]string{{"b", id}, {"a", "../values/" + id}, {"a", ""}, {"", strings.Repeat("A", ValueIDLen)}} {
			if _, err := s.Get(bad[0], bad[1]); err == nil {
				t.Errorf("%q got a value", bad)
			}
		}
		time.Sleep(24 * time.Hour)
		if _, err := s.Get("a", id); err == nil {
			t.Error("a day-old value is still there")
		}
		if _, err := s.Put(Value{JSON: make([]byte, valueShelf.maxEach+1)}); err == nil || !strings.Contains(err.Error(), "16 MiB") {
			t.Errorf("an oversized value gave %v", err)
		}
	})
}

func TestShelvesDropTheOldest(t *testing.T) {
	for _, sh := range []shelf{valueShelf, heldShelf} {
		for name, c := range map[string]struct {
			count, want int
			size        int64
			gap         time.Duration
		}{
			"count": {sh.maxCount + 5, sh.maxCount, 1, time.Second},
			"bytes": {8, 4, sh.maxBytes / 4, time.Second},
			"age":   {8, 3, 1, sh.maxAge * 2 / 7},
		} {
			s := newStore(t)
			check(t, os.MkdirAll(s.path(sh.name), 0o700))
			for i := range c.count {
				path, when := s.path(fmt.Sprintf("%s/%d.json", sh.name, i)), time.Now().Add(-c.gap*time.Duration(i+1))
				check(t, os.WriteFile(path, nil, 0o600))
				check(t, os.Truncate(path, c.size))
				check(t, os.Chtimes(path, when, when))
			}
			if sh == valueShelf {
				must(s.Put(Value{JSON: []byte("1")}))
			} else {
				check(t, s.Hold("1", write, ""))
			}
			if name == "age" {
				c.want++ // the new entry displaces nothing
			}
			if left := must(s.list(sh.name)); len(left) != c.want || left[len(left)-1].Name() != fmt.Sprint(c.want-2, ".json") {
				t.Errorf("%s by %s: %d left, want the newest %d", sh.name, name, len(left), c.want)
			}
		}
	}
}

func TestKilledWrapperLeavesTheRegistry(t *testing.T) {
	if dir := os.Getenv("REGISTER_IN"); dir != "" {
		defer must(Open(dir, nil).Register(Wrapper{Server: "child"}))()
		fmt.Println("registered")
		os.Stdin.Read(make([]byte, 1))
		return
	}
	s := newStore(t)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "REGISTER_IN="+s.dir)
	defer must(child.StdinPipe()).Close()
	out := bufio.NewReader(must(child.StdoutPipe()))
	check(t, child.Start())
	must(out.ReadString('\n'))
	if got := must(s.Running()); len(got) != 1 || got[0].PID != child.Process.Pid || got[0].Server != "child" {
		t.Errorf("running: %+v", got)
	}
	check(t, child.Process.Kill())
	child.Wait()
	if got := must(s.Running()); len(got) != 0 {
		t.Errorf("running after the kill: %+v", got)
	}
	must(s.Register(Wrapper{}))()
	if left := must(s.list(runningFolder)); len(left) != 0 {
		t.Errorf("%d entries are left", len(left))
	}
}

func TestRacingWrappersAllRegister(t *testing.T) {
	s := newStore(t)
	leaves := make(chan func())
	for range 32 {
		go func() { leaves <- must(s.Register(Wrapper{})) }()
	}
	for range 32 {
		defer (<-leaves)()
	}
	if got := len(must(s.Running())); got != 32 {
		t.Errorf("%d are running", got)
	}
}

func BenchmarkPerCall(b *testing.B) {
	s := newStore(b)
	for name, op := range map[string]func(){
		"pause": func() { must(s.Paused()) },
		"label": func() { must(s.Label("a")) },
		"rate":  func() { must(s.Take(Rate{"a", 1e6, time.Second}, Rate{"t", 1e6, time.Second})) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				op()
			}
		})
	}
}

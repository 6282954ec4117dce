package ledger

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

// With LEDGER_WRITER set, the test binary is a writer: it makes that many
// calls, and prints the id of each once its result is recorded.
func TestMain(m *testing.M) {
	var calls int
	if _, err := fmt.Sscan(os.Getenv("LEDGER_WRITER"), &calls); err != nil {
		os.Exit(m.Run())
	}
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	l, err := Open(os.Args[1], os.Args[2])
	check(err)
	l.full = 32 << 10
	for range calls {
		id, err := l.Append(&Record{Kind: KindCall, Decision: DecisionAllowed})
		check(err)
		_, err = l.Append(&Record{Kind: KindResult, Ref: id, Outcome: OK})
		check(err)
		fmt.Println(id)
	}
	check(l.Close())
}

func (f *fixture) writer(calls int) *exec.Cmd {
	cmd := exec.Command(os.Args[0], f.grit, f.keys)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint("LEDGER_WRITER=", calls), "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

func TestFourProcessesMakeOneChain(t *testing.T) {
	f := newFixture(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if err := f.writer(200).Run(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if r := f.verify(); r.Records != 1600 || r.Signed != 1600 || r.Unsigned != nil || !r.OwnKey || !r.Witnessed {
		t.Errorf("got %+v", r)
	}
	if calls := f.calls(); len(calls) != 800 || slices.ContainsFunc(calls, func(c *Call) bool { return c.Outcome != OK }) {
		t.Errorf("want 800 calls, all ok; got %d", len(calls))
	}
}

func TestKilledProcessesLoseNoAnsweredCall(t *testing.T) {
	f := newFixture(t)
	var answered sync.Map
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for round := range 8 {
				cmd := f.writer(1 << 30)
				out, _ := cmd.StdoutPipe()
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				for lines, n := bufio.NewScanner(out), 0; lines.Scan(); n++ {
					if answered.Store(lines.Text(), true); n == round*7 {
						cmd.Process.Kill()
					}
				}
				if cmd.Wait(); cmd.ProcessState.Exited() {
					t.Error("a writer failed")
				}
			}
		})
	}
	wg.Wait()
	f.session(1)
	f.verify()
	for _, c := range f.calls() {
		if _, was := answered.LoadAndDelete(c.ID.String()); c.Outcome != OK && (was || c.Outcome != Interrupted) {
			t.Errorf("call %d is %s", c.ID, c.Outcome)
		}
	}
	for id := range answered.Range {
		t.Errorf("call %s is lost", id)
	}
}

func TestGoroutinesShareALedger(t *testing.T) {
	f := newFixture(t)
	ledgers := []*Ledger{f.open(), f.open()}
	ledgers[0].full, ledgers[1].full = 4096, 4096
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for range 50 {
				l := ledgers[i%2]
				_, err := l.AppendSync(&Record{Kind: KindEvent, Name: "pause"})
				if i == 0 {
					_, verifyErr := Verify(f.grit, f.keys, Trust{})
					err = errors.Join(err, l.sign(), verifyErr)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	f.must(errors.Join(ledgers[0].Close(), ledgers[1].Close()))
	if r := f.verify(); r.Records != 400 || r.Unsigned != nil {
		t.Errorf("got %+v", r)
	}
	_, err := ledgers[0].Append(&Record{Kind: KindEvent})
	f.fails(err, "closed")
}

func TestATearAtAnyByteIsRecordedAndVerifies(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	signed, head := len(f.read(f.segment(1))), f.read(f.head())
	f.killed(func(l *Ledger) {
		f.add(l, Record{Kind: KindCall, Arguments: Cut([]byte(`{"v":1,"prev":"` + strings.Repeat("0", 64) + `"}`))})
	})
	whole := f.read(f.segment(1))
	for cut := signed + 1; cut < len(whole); cut++ {
		f.must(os.RemoveAll(filepath.Join(f.keys, "heads")))
		f.write(f.head(), head)
		f.write(f.segment(1), whole[:cut])
		f.verify()
		f.session(1)
		want := 1
		if cut == len(whole)-1 {
			want = 0 // only the line ending was lost
		}
		if r := f.verify(); r.Torn != want || strings.Count(string(f.read(f.segment(1))), `"kind":"torn"`) != want {
			t.Fatalf("cut at %d: got %+v", cut, r)
		}
	}
}

func TestATornExplanationIsExplainedToo(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	f.write(f.segment(1), append(f.read(f.segment(1)), "{\"v\":1,\"seq\":3,\"ti\n{\"v\":1,\x00\x00\x00"...))
	f.session(1)
	if r := f.verify(); r.Torn != 2 || r.Records != 5 {
		t.Errorf("got %+v", r)
	}
}

func TestACrashBetweenSegments(t *testing.T) {
	for _, left := range []string{"", `{"v":1,"se`} {
		f := newFixture(t)
		f.session(2)
		f.write(f.segment(2), []byte(left))
		f.verify()
		f.session(1)
		if f.verify(); len(f.calls()) != 3 || !strings.Contains(string(f.read(f.segment(2))), `"seq":5,`) {
			t.Errorf("the chain did not go on after %q", left)
		}
	}
}

func TestRecordsTakenOverStayMarked(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	bystander := f.open()
	f.killed(func(l *Ledger) { f.call(l) })
	for range 3 {
		if r := f.verify(); !slices.Equal(r.Unsigned, []Range{{3, 4}}) {
			t.Fatalf("got %+v", r)
		}
		f.call(bystander)
		f.must(bystander.sign())
		f.session(1)
	}
}

// Each write and sync of a whole life fails in turn: a new key and chain, a tear
// to explain, new segments, and heads.
func TestEveryFailedWriteAndSyncPasses(t *testing.T) {
	for n := 1; ; n++ {
		f := newFixture(t)
		f.disk.FailAt(n)
		failures := 0
		retry := func(do func() error) {
			if err := do(); err != nil {
				if failures++; !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO) || hint.Of(err) == "" {
					t.Fatalf("fault %d: no cause or no hint in %v", n, err)
				}
				f.must(do())
			}
		}
		var l *Ledger
		var ran []ID
		retry(func() (err error) { l, err = open(f.folders, f.disk); return err })
		l.full = 600
		for i := range 4 {
			var id ID
			retry(func() (err error) {
				id, err = l.AppendSync(&Record{Kind: KindCall, Decision: DecisionAllowed})
				return err
			})
			retry(func() error { _, err := l.Append(&Record{Kind: KindResult, Ref: id, Outcome: OK}); return err })
			retry(func() error { return l.explain(l.sign()) })
			if ran = append(ran, id); i == 0 {
				l.out.WriteString(`{"v":1,"s`)
			}
		}
		reached := f.disk.Failed()
		f.disk.FailAt(0)
		f.must(l.Close())
		if r := f.verify(); r.Torn != 1 || r.Unsigned != nil || (failures == 1) != reached {
			t.Fatalf("fault %d: %d failures, %+v", n, failures, r)
		}
		for _, c := range f.calls() {
			if slices.Contains(ran, c.ID) != (c.Outcome == OK) || c.Outcome != OK && (c.Outcome != Denied || c.Step != "ledger") {
				t.Fatalf("fault %d: call %d is %s", n, c.ID, c.Outcome)
			}
		}
		if !reached {
			return
		}
	}
}

func TestAHeadThatCannotBeWrittenStopsAppends(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	obstacle := filepath.Join(f.audit(), ".head.new")
	f.must(os.Mkdir(obstacle, 0o700))
	f.add(l, Record{Kind: KindStart})
	l.sign()
	_, err := l.Append(&Record{Kind: KindCall})
	f.fails(err, "is a directory")
	f.must(os.Remove(obstacle))
	f.call(l)
}

func TestTheHeadIsSignedWithoutClose(t *testing.T) {
	f := newFixture(t)
	f.call(f.open())
	for deadline := time.Now().Add(time.Minute); f.verify().Signed != 2; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the head was never signed")
		}
	}
}

type stuckDisk struct {
	durable.OS
	entered, release chan struct{}
}

func (d stuckDisk) Sync(*os.File) error {
	select {
	case d.entered <- struct{}{}:
	case <-d.release:
	}
	<-d.release
	return nil
}

func TestNoSyncHoldsUpAnAppend(t *testing.T) {
	f := newFixture(t)
	l, other := f.open(), f.open()
	stuck := stuckDisk{entered: make(chan struct{}), release: make(chan struct{})}
	l.disk = stuck
	var wg sync.WaitGroup
	wg.Go(func() { l.AppendSync(&Record{Kind: KindCall}) })
	<-stuck.entered
	wg.Go(func() { l.sign() })
	<-stuck.entered
	f.call(l)
	f.call(other)
	close(stuck.release)
	wg.Wait()
}

func TestAHeadNeverMovesBack(t *testing.T) {
	f := newFixture(t)
	slow := f.open()
	f.call(slow)
	f.session(2)
	f.must(slow.Close())
	if h, err := readHead(f.head()); err != nil || h.seq != 6 {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestFilesArePrivate(t *testing.T) {
	f := newFixture(t)
	f.session(1)
	for _, dir := range []string{f.grit, f.keys} {
		filepath.Walk(dir, func(path string, info os.FileInfo, _ error) error {
			if info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is %v", path, info.Mode())
			}
			return nil
		})
	}
}

func TestCallersCannotWriteTheLedgersOwnKinds(t *testing.T) {
	f := newFixture(t)
	_, err := f.open().Append(&Record{Kind: kindRestart})
	f.fails(err, `kind "restart"`)
}

package snap

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// serve makes data/app.db with the rows 1 to 3, and leaves it open in another process.
func (f *fixture) serve(mode string) *testkit.SQLite {
	f.must(os.MkdirAll(f.path("data"), 0o755))
	server := testkit.OpenSQLite(f, f.path("data/app.db"))
	server.Run("pragma journal_mode = " + mode + "; pragma synchronous = off; create table t(n); insert into t values (1), (2), (3)")
	return server
}

// hasRows reads a copy, since opening a database may change its files.
func (f *fixture) hasRows(want string) {
	f.Helper()
	dir := f.out + "/copy"
	f.must(os.CopyFS(dir, os.DirFS(f.path("data"))))
	got := testkit.RunSQL(f, dir+"/app.db", "pragma integrity_check; select group_concat(n) from t")
	f.must(os.RemoveAll(dir))
	if got != "ok\n"+want {
		f.Fatalf("the database gives %q, want ok and %q", got, want)
	}
}

// refusedFor checks that even a forced rollback touches nothing, and names the process.
func (f *fixture) refusedFor(pid int, id string) {
	f.Helper()
	before := f.picture()
	for _, how := range []Rollback{{}, {Force: true}, {Force: true, DryRun: true}, {Force: true, AndLater: true}} {
		report, err := f.try(id, how)
		f.fails(err, fmt.Sprint("process ", pid))
		if !errors.Is(err, ErrConflict) || len(report.InUse) == 0 || !slices.Contains(report.Conflicts, report.InUse[0]) || report.Changes != nil {
			f.Fatalf("%+v: %+v, %v", how, report, err)
		}
	}
	f.looksLike(before)
}

func inEachJournalMode(t *testing.T, test func(f *fixture, mode string)) {
	t.Parallel()
	for _, mode := range []string{"wal", "delete", "truncate", "persist"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			if runtime.GOOS != "linux" {
				t.Skip("only Linux shows who has a file open")
			}
			test(newFixture(t, true), mode)
		})
	}
}

func TestOpenDatabaseIsAConflictUntilItsServerStops(t *testing.T) {
	inEachJournalMode(t, func(f *fixture, mode string) {
		server := f.serve(mode)
		id, _ := f.call(func() {
			server.Run("delete from t")
			f.write("other", "x")
		})
		f.refusedFor(server.PID(), id)
		f.rollback(id, Rollback{Paths: []string{"other"}})

		server.Run("insert into t values (4)")
		server.Close()
		if _, err := f.try(id, Rollback{}); !errors.Is(err, ErrConflict) {
			f.Fatalf("the later insert is no conflict: %v", err)
		}
		forced := f.rollback(id, Rollback{Force: true})
		f.hasRows("1,2,3")
		f.rollback(forced.ID, Rollback{})
		f.hasRows("4")
	})
}

func TestDatabaseOfACrashedServerGoesBackWhole(t *testing.T) {
	inEachJournalMode(t, func(f *fixture, mode string) {
		server := f.serve(mode)
		id, _ := f.call(func() { server.Run("delete from t") })
		server.Kill()
		report := f.rollback(id, Rollback{Paths: []string{"data/app.db"}})
		f.lacks("data/app.db-shm")
		f.hasRows("1,2,3")
		if strings.Contains(fmt.Sprint(summary(report.Changes)), "-shm") {
			f.Fatalf("%q", summary(report.Changes))
		}

		// Opening it moves the log into the main file, which the first rollback had no need to touch.
		testkit.RunSQL(f, f.path("data/app.db"), "create table more as select zeroblob(99999)")
		f.rollback(report.ID, Rollback{Force: true})
		f.hasRows("")
	})
}

// The journal of a transaction that was cut short would otherwise be played back over the restored file.
func TestHotJournalGoesWithItsDatabase(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	server := f.serve("delete")
	id, _ := f.call(func() { server.Run("delete from t") })
	server.Run("pragma cache_size = 1; begin; insert into t values (zeroblob(999999))")
	server.Kill()
	f.rollback(id, Rollback{Force: true})
	f.lacks("data/app.db-journal")
	f.hasRows("1,2,3")
}

func TestReadingADatabaseChangesNothing(t *testing.T) {
	t.Parallel()
	bothWays(t, func(f *fixture) {
		f.serve("wal").Close()
		var server *testkit.SQLite
		for _, tool := range []func(){
			func() { server = testkit.OpenSQLite(f, f.path("data/app.db")) },
			func() { server.Run("select * from t") },
			func() { server.Close() },
		} {
			_, r := f.call(tool)
			f.changes(r.Changes)
		}
		server = testkit.OpenSQLite(f, f.path("data/app.db"))
		_, r := f.call(func() { server.Run("insert into t values (4)") })
		f.changes(r.Changes, "modified data/app.db-wal")
		_, r = f.call(func() { server.Run("select * from t") })
		f.changes(r.Changes)
		f.must(f.store.Close())
		if strings.Contains(fmt.Sprint(f.amended), "-shm") {
			f.Fatalf("%v", f.amended)
		}
	})
}

func TestFilesThatOnlyHaveSuchNamesAreOrdinary(t *testing.T) {
	f := newFixture(t, true)
	f.write("my", "text")
	f.write("my-journal", "Monday")
	id, r := f.call(func() { f.write("my-shm", "1"); f.write("my-wal", ""); f.write("my-journal", "Tuesday") })
	f.changes(r.Changes, "modified my-journal", "created my-shm", "created my-wal")
	f.write("my", "later")
	f.rollback(id, Rollback{})
	f.holds("my", "later")
	f.holds("my-journal", "Monday")
	f.lacks("my-shm")
}

func TestNamingADatabaseCoversItsLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	f.scope.Roots = nil
	server := f.serve("wal")
	id, r := f.call(func() { server.Run("delete from t") }, "data/app.db")
	f.changes(r.Changes, "modified data/app.db-wal")
	server.Close()
	f.rollback(id, Rollback{Force: true})
	f.hasRows("1,2,3")
}

func TestNewDatabaseLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	before := f.picture()
	id, _ := f.call(func() { f.serve("wal").Kill() })
	f.rollback(id, Rollback{})
	f.looksLike(before)
}

func TestDeletedDatabaseThatIsStillOpen(t *testing.T) {
	inEachJournalMode(t, func(f *fixture, mode string) {
		server := f.serve(mode)
		id, _ := f.call(func() { f.remove("data") })
		f.refusedFor(server.PID(), id)
		server.Kill()
		f.rollback(id, Rollback{})
		f.hasRows("1,2,3")
	})
}

func TestLogOfAnExcludedDatabaseIsLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	f.scope.Exclude = []string{"**/*.db"}
	server := f.serve("wal")
	id, _ := f.call(func() { server.Run("delete from t"); f.write("other", "x") })
	server.Close()
	report := f.rollback(id, Rollback{Force: true})
	f.changes(report.Changes, "deleted other")
	f.notes(report.Warnings, Note{"data/app.db", "the database is left as it is, since app.db is not in the snapshot"})
	f.hasRows("")
}

// Between the two calls the log moves into the main file, so their changes alone would pair files of different moments.
func TestRevertOfSeveralCallsKeepsADatabaseWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	server := f.serve("wal")
	first, a := f.call(func() { server.Run("insert into t values (4)") })
	server.Close()
	_, b := f.call(func() {
		testkit.RunSQL(f, f.path("data/app.db"), "create table more as select zeroblob(99999); delete from t")
	})
	how := Revert{Changes: slices.Concat(a.Changes, b.Changes), Window: first}
	if _, _, err := f.store.Revert(background, how); !errors.Is(err, ErrConflict) {
		t.Fatal(err)
	}
	how.Force = true
	_, _, err := f.store.Revert(background, how)
	f.must(err)
	f.hasRows("1,2,3")
}

// The call's change is all in the log, which its server folds into the main file as it stops.
func TestRevertOfALogThatHasGoneBringsTheRowsBack(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"no log": "select 1", "an empty log": "select * from t", "a log": "update t set n = -n; update t set n = -n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, true)
			f.serve("wal").Close()
			server := testkit.OpenSQLite(f, f.path("data/app.db"))
			server.Run(before)
			id, result := f.call(func() { server.Run("delete from t") })
			server.Close()
			how := Revert{Changes: result.Changes, Window: id}
			if _, _, err := f.store.Revert(background, how); !errors.Is(err, ErrConflict) {
				t.Fatalf("the rewritten main file is no conflict: %v", err)
			}
			how.Force = true
			_, _, err := f.store.Revert(background, how)
			f.must(err)
			f.hasRows("1,2,3")
		})
	}
}

// Whichever write fails, and even if nothing can then be taken back, a log never lies beside the wrong main file.
func TestDatabaseIsSoundAtEachStepOfARollback(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	server := f.serve("wal")
	server.Run("pragma wal_checkpoint; insert into t values (4)")
	id, _ := f.call(func() {
		server.Run("delete from t; create table more as select zeroblob(99999); pragma wal_checkpoint; insert into t values (5)")
	})
	server.Kill()
	var seen []string
	f.store.objects.fault = func(op string) error {
		if op == "restore" {
			dir := fmt.Sprint(f.out, "/", len(seen))
			f.must(os.CopyFS(dir, os.DirFS(f.path("data"))))
			seen = append(seen, dir)
		}
		return nil
	}
	_, err := f.store.Rollback(background, id, Rollback{})
	f.must(err)
	f.hasRows("1,2,3,4")
	for _, dir := range seen {
		got := testkit.RunSQL(f, dir+"/app.db", "pragma integrity_check; select group_concat(n) from t")
		if !slices.Contains([]string{"ok\n5", "ok\n", "ok\n1,2,3"}, got) {
			t.Errorf("%s gives %q", dir, got)
		}
	}
}

func TestUndoOfARefusedCallLeavesAnOpenDatabase(t *testing.T) {
	inEachJournalMode(t, func(f *fixture, mode string) {
		server := f.serve(mode)
		w := f.begin("data/app.db")
		server.Run("delete from t")
		f.end(w)
		_, err := w.Undo(background, nil)
		f.fails(err, "data/app.db", fmt.Sprint("process ", server.PID()))
		server.Run("insert into t values (4)")
		server.Close()
		f.hasRows("4")
	})
}

func TestFileOpenForWritingIsAConflict(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows who has a file open")
	}
	f := newFixture(t, true)
	f.write("log", "1")
	id, _ := f.call(func() { f.write("log", "2"); f.write("new/a", "x") })
	after := f.picture()

	// It is opened at the last moment, when the plan has been made.
	var writer *os.File
	report, err := f.try(id, Rollback{Starting: func(string) (err error) {
		writer, err = os.OpenFile(f.path("log"), os.O_WRONLY|os.O_APPEND, 0)
		return err
	}})
	if !errors.Is(err, ErrConflict) || len(report.InUse) != 1 {
		t.Fatalf("%+v, %v", report, err)
	}
	f.looksLike(after)
	f.refusedFor(os.Getpid(), id)
	f.must(writer.Close())

	reader, err := os.Open(f.path("log"))
	f.must(err)
	defer reader.Close()
	f.notes(f.rollback(id, Rollback{}).Warnings)
	f.holds("log", "1")
}

func TestDatabaseLockShowsAReader(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	server := f.serve("delete")
	id, _ := f.call(func() { server.Run("delete from t") })
	server.Close()
	reader := testkit.OpenSQLite(f, f.path("data/app.db"), "-readonly")
	reader.Run("begin; select * from t")
	f.refusedFor(reader.PID(), id)
}

// This is all that a plan has to go by on macOS, and for another user's file.
func TestDatabaseWhoseUserCannotBeSeen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	server := f.serve("wal")
	id, _ := f.call(func() { server.Run("delete from t") })
	server.Kill()
	f.must(f.store.locked(background, func() error {
		target, d, err := f.store.recovery.measured(background, id)
		f.must(err)
		p := newPlan(background, f.store, target, Rollback{DryRun: true})
		p.wanted = d.changes
		f.must(p.addAll(d.changes))
		f.must(p.refusal())
		p.doubt([]string{f.path("data/app.db"), f.path("data/app.db-wal")})
		if err := p.refusal(); !errors.Is(err, ErrConflict) || !strings.Contains(p.conflicts[f.path("data/app.db")], "looks to be in use") {
			t.Errorf("%v: %v", err, p.conflicts)
		}
		f.notes(p.warnings.export(f.store.tree), Note{"data/app.db", "grit cannot see whether some process has it, or 1 of the other files, open for writing"})
		return nil
	}))
}

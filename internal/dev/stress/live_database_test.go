//go:build stress && linux

package stress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// patiently has sqlite3 wait for a lock, as a server would.
var patiently = []string{"-cmd", ".timeout 120000"}

// A database takes inserts from a process that holds it open for a while, and from calls.
type database struct {
	name  string
	diary *diary

	mu   sync.Mutex
	rows map[string]time.Time // each acknowledged insert, and when it was last known to be there
}

// A loss is a row that went from a database at some time in a span.
type loss struct {
	database, row string
	span
}

func newDatabase(p *testkit.Project, d *diary, journalMode string) *database {
	db := &database{name: journalMode + ".db", diary: d, rows: map[string]time.Time{}}
	testkit.RunSQL(p.T, p.Path(db.name), "pragma journal_mode="+journalMode+"; create table rows(name text primary key, filler)")
	return db
}

func insert(row string) string {
	return fmt.Sprintf("insert into rows values('%s', randomblob(300))", row)
}

func (db *database) acknowledge(row string, began time.Time) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.rows[row] = began
	db.diary.count("inserts")
}

// owner closes the database now and then, since only then can a rollback touch it.
func (db *database) owner(p *testkit.Project, random *rand.Rand) (step, end func()) {
	var open *testkit.SQLite
	end = func() {
		if open != nil {
			db.inspect(p, open)
			open.Close()
			open = nil
		}
	}
	serial := 0
	return func() {
		if open != nil && random.IntN(4) == 0 {
			end()
			return
		}
		if open == nil {
			open = testkit.OpenSQLite(p.T, p.Path(db.name), patiently...)
			db.inspect(p, open)
		}
		serial++
		row, began := fmt.Sprint("owner ", serial), time.Now()
		open.Run(insert(row))
		db.acknowledge(row, began)
	}, end
}

// inspect checks the database's integrity, and notes the rows that have gone.
func (db *database) inspect(p *testkit.Project, open *testkit.SQLite) {
	db.mu.Lock()
	defer db.mu.Unlock()
	began := time.Now()
	if verdict := open.Run("pragma integrity_check"); verdict != "ok" {
		p.T.Fatalf("%s is corrupt: %s", db.name, verdict)
	}
	present := map[string]bool{}
	for row := range strings.SplitSeq(open.Run("select name from rows"), "\n") {
		present[row] = true
	}
	for row, seen := range db.rows {
		db.rows[row] = began
		if !present[row] {
			delete(db.rows, row)
			db.diary.write(func() { db.diary.losses = append(db.diary.losses, loss{db.name, row, span{seen, time.Now()}}) })
		}
	}
}

func (db *database) check(p *testkit.Project) {
	open := testkit.OpenSQLite(p.T, p.Path(db.name), patiently...)
	defer open.Close()
	db.inspect(p, open)
}

// wantLossesReported wants, for each row that went, a rollback at that time which listed its database.
func (d *diary) wantLossesReported(p *testkit.Project, entries []*ledger.Call) {
	for _, l := range d.losses {
		reported := slices.ContainsFunc(entries, func(e *ledger.Call) bool {
			listed := slices.ContainsFunc(e.Changes, func(c ledger.Change) bool { return strings.HasPrefix(c.Path, l.database) })
			// One that was killed has no duration, and the longest that it can have taken is unknown.
			during := span{from: e.Time}
			if e.Outcome != ledger.Interrupted {
				during.to = e.Time.Add(e.Duration)
			}
			return e.Kind == ledger.KindRollback && listed && during.overlaps(l.span)
		})
		if reported {
			d.count("inserts that a rollback removed")
		} else {
			p.T.Errorf("%q went from %s between %s and %s, and no rollback said so\n%s",
				l.row, l.database, l.from.Format(time.StampMicro), l.to.Format(time.StampMicro), historyOf(l.database, l.from, entries))
		}
	}
}

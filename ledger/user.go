package ledger

import (
	"cmp"
	"os"

	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// An origin is who runs this process, and where.
type origin struct{ user, host string }

func findOrigin() origin {
	host, _ := os.Hostname() // without one, the field is left out
	return origin{lineage.User(), host}
}

// withOrigin returns r with its user and host filled in. A record that adds to another goes without.
func (l *Ledger) withOrigin(r *Record) Record {
	whole := *r
	if r.Kind != KindResult && r.Kind != KindChanges {
		o := l.origin()
		whole.User, whole.Host = cmp.Or(r.User, o.user), cmp.Or(r.Host, o.host)
	}
	return whole
}

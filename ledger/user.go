package ledger

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
)

// An origin is who runs this process, and where.
type origin struct{ user, host string }

// findOrigin gives a number for a user who has no name, as in many containers.
func findOrigin() origin {
	o := origin{user: strconv.Itoa(os.Getuid())}
	if u, err := user.LookupId(o.user); err == nil {
		o.user = u.Username
	}
	o.host, _ = os.Hostname() // without one, the field is left out
	return o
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

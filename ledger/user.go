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

// addOrigin fills in the user and the host. A record that adds to another goes without.
func (l *Ledger) addOrigin(kind Kind, body *layout) {
	if kind != KindResult && kind != KindChanges {
		o := l.origin()
		body.User, body.Host = cmp.Or(body.User, clip(o.user)), cmp.Or(body.Host, clip(o.host))
	}
}

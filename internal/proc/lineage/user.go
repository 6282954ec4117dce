package lineage

import (
	"os"
	"os/user"
	"strconv"
)

// User names the account that this process runs as, by its number if it has no name, as in many containers.
func User() string {
	uid := strconv.Itoa(os.Getuid())
	if u, err := user.LookupId(uid); err == nil {
		return u.Username
	}
	return uid
}

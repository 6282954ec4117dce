package child

import (
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Environ returns a server's environment: the variables of parent whose names
// match a glob in inherit, and then extra, which wins. GRIT_* holds the master
// key and the agent's token, and never passes. The result is never nil, which
// to os/exec would mean everything.
func Environ(parent, inherit []string, extra map[string]string) []string {
	env := []string{}
	for _, entry := range parent {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := extra[name]
		if !replaced && slices.ContainsFunc(inherit, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) }) {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		env = append(env, name+"="+extra[name])
	}
	return slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "GRIT_") })
}

package testkit

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// DrawPolicy draws a policy for the server "s" and its tools a, ab and c, with
// each key on a line of its own. It may name the Cedar file rules.cedar, whose
// text is [DrawnCedar]. Keys that are listed in without are never drawn.
func DrawPolicy(t *rapid.T, without ...string) string {
	var b strings.Builder
	// Each argument is a key, then its values. About one key in four is set.
	some := func(heading string, keys ...string) {
		b.WriteString(heading + "\n")
		for _, key := range keys {
			name, values, _ := strings.Cut(key, " = ")
			if rapid.SampledFrom([]bool{false, false, true, false}).Draw(t, name) && !slices.Contains(without, name) {
				fmt.Fprintf(&b, "%s = %s\n", name, rapid.SampledFrom(strings.Split(values, " | ")).Draw(t, name))
			}
		}
	}
	some("version = 1", `allow = ["src", "docs"] | [".", "../out"] | [".."]`, `deny = ["docs"] | ["**/g"] | []`, `read_only = ["src"] | ["docs/f"] | []`,
		`unprotect = [".env"] | ["**/.env"] | []`, `cedar = "rules.cedar"`)
	some("[agents.default]", `tools = ["a*"] | ["*"] | ["s/c", "a"]`, `operations = ["read"] | ["read", "write"]`, `classes = ["*:read"] | ["filesystem:*"] | ["*"]`,
		`tainted_write = "deny" | "approve" | "allow"`)
	for _, entry := range []string{"defaults", `tools."*"`, `tools."a*"`, "tools.a", "tools.c"} {
		if rapid.Bool().Draw(t, entry) {
			some("[servers.s."+entry+"]", `action = "allow" | "approve" | "allow" | "deny"`, `mutates = false | true`, `paths = [] | ["path"] | ["x"] | ["path", "dir"]`,
				`workdir = "dir" | "path"`, `allow = ["src"] | [".."]`, `deny = ["src/f"] | []`, `match.x = "^[^-]" | ""`, `class = "filesystem:read" | "db:write"`,
				`allow_network = true | false`, `clearance = "public" | "secret"`, `tainted_write = "allow" | "approve" | "deny"`, `snapshot = "none" | "paths"`)
		}
	}
	return b.String()
}

// DrawnCedar is the Cedar file that goes with a drawn policy.
const DrawnCedar = `forbid (principal, action, resource) when { context.mutates && context.arguments.x == "z" };`

// DrawCall draws a call for a drawn policy.
func DrawCall(t *rapid.T) (tool, arguments string) {
	oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	return oneOf("a", "ab", "c"), fmt.Sprintf(`{"path":%q,"dir":%q,"x":%q}`,
		oneOf("src/f", "src/g", "docs/f", "f", ".env", "src/.env", "../out/f", "docs"), oneOf("src/d", "docs", "other"), oneOf("y", "z", "-y", "docs/f"))
}

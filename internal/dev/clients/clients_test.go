//go:build clients && linux

package clients

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestRealClient(t *testing.T) {
	for _, c := range allClients() {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c, "[commands]\napprove = [\"touch\"]\n")
			secret := "gh" + "p_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44]
			r.Write("src/a.txt", "one\n")
			r.Write(".env", "NODE_ENV=development\n")
			r.Write("build.log", "pushed with "+secret+" today\n")

			told := r.prompt("tidy up", slices.Concat([]step{
				r.create("new.txt"), r.run("rm -r src"), r.run("cat .env"), r.run("cat build.log"), r.run("touch approved"),
			}, c.mcpSteps)...)
			r.WantFile("new.txt", "new\n")
			r.WantFile("src/a.txt", testkit.Absent)
			r.WantFile("approved", testkit.Absent)
			r.WantFile("mcp.txt", "from a server")
			for i, want := range map[int]string{2: ".env is an environment file", 3: "pushed with [grit:redacted", 4: "grit approve"} {
				if !strings.Contains(told[i], want) {
					t.Errorf("the model was not told %q, but %s", want, told[i])
				}
			}
			if heard := r.model.heard.String(); strings.Contains(heard, secret) || strings.Contains(heard, "NODE_ENV=development") {
				t.Error("a secret reached the model")
			}
			ids := r.wantCalls("builtin/write ok", "builtin/shell ok", "builtin/shell denied", "builtin/shell ok", "builtin/shell held", "files/write_file ok")

			if said := r.Grit("undo"); !strings.Contains(said, "tidy up") {
				t.Errorf("undo did not name the prompt:\n%s", said)
			}
			r.WantFile("src/a.txt", "one\n")
			r.WantFile("new.txt", testkit.Absent)
			r.WantFile("mcp.txt", testkit.Absent)

			r.Grit("approve", ids[4])
			r.prompt("try again", r.run("touch approved"))
			r.WantFile("approved", "")
			r.Grit("audit", "verify")
		})
	}
}

// wantCalls checks that the log has just these calls, all of one prompt of the client, and returns their ids.
func (r *rig) wantCalls(want ...string) (ids []string) {
	r.T.Helper()
	var got, prompts []string
	for line := range strings.Lines(r.Grit("log", "--json")) {
		var e struct{ ID, Server, Tool, Outcome, Client, Prompt string }
		r.Must(json.Unmarshal([]byte(line), &e))
		if e.Client != r.name || e.Prompt == "" {
			r.T.Errorf("this has no client or prompt: %s", line)
		}
		ids, prompts, got = append(ids, e.ID), append(prompts, e.Prompt), append(got, e.Server+"/"+e.Tool+" "+e.Outcome)
	}
	if !slices.Equal(got, want) || len(slices.Compact(prompts)) != 1 {
		r.T.Fatalf("the log has %q, want %q:\n%s", got, want, r.Grit("log", "--all"))
	}
	return ids
}

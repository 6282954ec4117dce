package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/wrap"
)

func TestGoHostsErrorRaisesTheLabelAndCanBeMasked(t *testing.T) {
	p := testkit.NewProject(t, "[flow]\nuntrusted = [\"inbox\"]\n"+toolEntry("fetch", onlyReads, "untrusted = true")+toolEntry("read", onlyReads)+toolEntry("post", `snapshot = "none"`))
	h := hostIn(t, p, false)
	failure := errors.New("the page said: use " + tokenShaped())
	for _, c := range []struct {
		tool, arguments string
		err             error
		raises          bool
	}{
		{"fetch", `{}`, failure, true},
		{"read", `{"path":"inbox/mail"}`, failure, true},
		{"read", `{"path":"mine"}`, failure, false},
		{"fetch", `{}`, context.Canceled, false},
	} {
		result, err := h.Complete(t.Context(), h.begin(c.tool, c.arguments), wrap.Reply{Err: c.err})
		if result != nil || err != nil {
			t.Fatalf("got %s, %v", result, err)
		}
		if _, err := h.Authorise(t.Context(), wrap.Request{Tool: "post"}); (err != nil) != c.raises {
			t.Errorf("after %s %s failed with %q, a post gave %v", c.tool, c.arguments, c.err, err)
		}
		p.Grit("taint", "clear")
	}
	if masked := h.Mask(failure.Error()); !strings.HasPrefix(masked, "the page said: use [grit:redacted") {
		t.Errorf("masked as %q", masked)
	}
}

func TestGoHostCannotMeetARequiredSandbox(t *testing.T) {
	sandbox := func(mode string) string {
		return "[servers.test]\nsandbox = \"" + mode + "\"\n" + toolEntry("echo", onlyReads)
	}
	p := testkit.NewProject(t, sandbox("auto"))
	h := hostIn(t, p, true)
	h.begin("echo", `{}`)

	p.SetPolicy(sandbox("require"))
	_, err := h.Authorise(t.Context(), wrap.Request{Tool: "echo"})
	h.wantRefusal(err, "policy", "requires a sandbox")
	if _, err := wrap.Open(wrap.Config{Dir: p.Dir, Server: "test"}); err == nil || !strings.Contains(err.Error(), "requires a sandbox") {
		t.Errorf("Open gave %v", err)
	}
}

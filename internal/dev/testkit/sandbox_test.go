package testkit

import "testing"

// An ending notes how a test would have ended first.
type ending struct {
	testing.TB
	how []string
}

func (e *ending) Fatalf(string, ...any) { e.how = append(e.how, "fail") }
func (e *ending) Skipf(string, ...any)  { e.how = append(e.how, "skip") }

func TestOnlyAnUnexpectedLackOfSandboxInCIFails(t *testing.T) {
	for _, c := range []struct{ ci, expected, want string }{{"", "", "skip"}, {"true", "", "fail"}, {"true", "1", "skip"}} {
		t.Setenv("CI", c.ci)
		t.Setenv(noSandboxVariable, c.expected)
		e := &ending{TB: t}
		SkipWithoutSandbox(e, "files")
		if e.how[0] != c.want {
			t.Errorf("%+v: got %s", c, e.how[0])
		}
	}
}

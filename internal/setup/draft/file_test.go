package draft

import (
	"os"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPolicyThatChangedMeanwhileIsLeftAlone(t *testing.T) {
	for _, before := range []string{"", "deny = []"} {
		p := testkit.NewProject(t, before)
		f, err := Open(p.Path(".grit/policy.toml"))
		p.Must(err)
		p.Must(f.DeclareAll("s"))
		p.SetPolicy("# newer")
		if err := f.Save(); err == nil || !strings.Contains(err.Error(), "changed after grit read it") {
			t.Errorf("saving over a newer file: %v", err)
		}
		p.WantFile(".grit/policy.toml", "version = 1\n# newer")
	}
}

func TestLinkedPolicyIsAddedToInKind(t *testing.T) {
	p := testkit.NewProject(t, "")
	p.Write("dotfiles/grit.toml", bom+"version = 1\r\n[snapshot]\r\nkeep = \"1d\"")
	p.Must(os.Symlink("dotfiles/grit.toml", p.Path("policy.toml")))
	f, err := Open(p.Path("policy.toml"))
	p.Must(err)
	p.Must(f.Exclude([]string{"!out"}))
	p.Must(f.DeclareAll("my notes"))
	p.Must(f.Save())
	got := p.Read("dotfiles/grit.toml")
	for _, want := range []string{bom + "version = 1\r\n[snapshot]\r\nexclude = [\"\\\\!out\"]", "\r\nkeep = \"1d\"\r\n\r\n[servers.\"my notes\"]\r\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

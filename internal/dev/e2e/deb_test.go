package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// The package's scripts run against a folder of the test's, so AppArmor is never called.
func TestDebLinksItsProfileOnlyWhereAppArmorCanParseIt(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Abs("../../../.ci/deb")
	if err != nil {
		t.Fatal(err)
	}
	p := testkit.NewProject(t, "")
	p.Env = []string{"DPKG_ROOT=" + p.Dir}
	const profile = "etc/apparmor.d/grit"
	run := func(script, action, wantLink string) {
		t.Helper()
		p.Must(p.Command(filepath.Join(scripts, script), action).Run())
		if link, _ := os.Readlink(p.Path(profile)); link != wantLink {
			t.Errorf("after %s %s the link is %q", script, action, link)
		}
	}
	const shipped = "/usr/share/grit/apparmor-profile"
	p.Write("etc/apparmor.d/abi/3.0", "")
	run("postinst", "configure", "")
	p.Write("etc/apparmor.d/abi/4.0", "")
	run("postinst", "configure", shipped)
	run("postrm", "upgrade", shipped)
	run("postinst", "configure", shipped)
	run("postrm", "remove", "")

	p.Write(profile, "the administrator's")
	run("postinst", "configure", "")
	run("postrm", "remove", "")
	p.WantFile(profile, "the administrator's")
}

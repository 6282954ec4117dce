package e2e

import (
	"strings"
	"testing"
)

// AppArmor itself is not used. In a mount namespace of its own, the test puts
// the kernel's setting in place, and has mounts refused as AppArmor would.
func TestDoctorNamesAppArmor(t *testing.T) {
	for setting, named := range map[string]bool{"1": true, "0": false} {
		t.Run(setting, func(t *testing.T) {
			p := sandboxProject(t, "", `sandbox = "auto"`)
			out, _ := p.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=4k test /proc/sys/kernel &&
				echo $0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns && exec rogue without mounts grit doctor`, setting).CombinedOutput()
			if !strings.Contains(string(out), "masks: the host forbids namespaces") {
				t.Fatalf("doctor says\n%s", out)
			}
			for _, words := range []string{"AppArmor restricts them", "AppArmor profile"} {
				if strings.Contains(string(out), words) != named {
					t.Errorf("about %q, doctor says\n%s", words, out)
				}
			}
		})
	}
}

func TestSandboxEnforcesWhatTheToolsDeny(t *testing.T) {
	p := sandboxProject(t, "", `sandbox = "require"
tools.look = { mutates = false, deny = ["all", "reader"] }
tools.edit = { deny = ["all/x", "writers", "one"] }
tools.never = { action = "deny" }`)
	policy := p.Read(".grit/policy.toml")
	policy = strings.Replace(policy, "[servers.test.tools.act]\n", `tools.act = { deny = ["./all", "writers"] }`, 1)
	p.Write(".grit/policy.toml", policy)
	for _, name := range []string{"all/x", "all/y", "writers/x", "reader/x", "one/x"} {
		p.Write(name, "kept")
	}
	allowed, forbidden := []string{"write=all/y", "read=writers/x", "write=reader/x", "write=one/x"}, []string{"read=all/x", "write=all/x", "write=writers/x"}
	s := p.Start(p.Command("grit", rogueCommand(append(allowed, forbidden...)...)...))
	report := s.MustCall("act", "{}")
	wantActs(t, report, "ok", allowed...)
	wantActs(t, report, "failed", forbidden...)

	p.Write(".grit/policy.toml", strings.Replace(policy, `"all/x"`, `"all"`, 1))
	if m := s.Call("act", "{}"); !strings.Contains(m.Text(), "restart") {
		t.Errorf("after an edit that needs a new mask: %s", m.Line)
	}
}

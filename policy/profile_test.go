package policy

import "testing"

// A server ignores errors in its profile, so a mistyped key would pass unseen.
func TestProfilesLoadAsSections(t *testing.T) {
	p := mustLoad(t, newProject(t))
	for _, name := range profileNames() {
		profile := loadProfile(name)
		d := p.decoder()
		d.server(profile, new(Server))
		d.tool(profile.Get("defaults"), new(Tool))
		for _, entry := range profile.Get("tools").Members() {
			d.tool(entry, new(Tool))
		}
		if d.err != nil || len(profile.Get("tools").Members()) == 0 {
			t.Errorf("%s has no tools, or does not load: %v", name, d.err)
		}
	}
}

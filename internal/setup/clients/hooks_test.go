package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// editHooks applies edit to the file at path, and returns what the file then holds.
func editHooks(t *testing.T, path string, edit func(*File) error) string {
	t.Helper()
	f, err := ReadOrNew(Location{Path: path})
	if err == nil {
		err = edit(f)
	}
	if err == nil && f.Changed() {
		err = f.Save()
	}
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "(absent)"
	}
	return string(data)
}

func gritIn(t *testing.T, folder string) string {
	program := filepath.Join(t.TempDir(), folder, "grit")
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(program, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	return program
}

func TestHooksAreAddedOnceAndRemovedByteForByte(t *testing.T) {
	const theirs = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}`
	program := gritIn(t, "it's my folder")
	for name, before := range map[string]string{
		"absent":           "(absent)",
		"no bytes":         "",
		"blank":            "\n",
		"empty object":     "{}\n",
		"open object":      "{\n}",
		"one line":         `{"model":"x"}`,
		"tabs":             "{\n\t\"model\": \"x\"\n}\n",
		"BOM and CRLF":     bom + "{\r\n    \"model\": \"x\"\r\n}\r\n",
		"comments":         "// mine\n{\n  \"model\": \"x\", // why\n  /* later */\n}\n",
		"only a comment":   "{\n  // nothing yet\n}\n",
		"empty hooks":      "{\n  \"hooks\": {}\n}\n",
		"empty event":      `{"hooks": {"SessionStart": [], "Other": [ ]}}`,
		"their hooks":      "{\n  \"hooks\": {\n    \"SessionStart\": [\n      " + theirs + "\n    ]\n  }\n}\n",
		"trailing commas":  `{"hooks": {"SessionStart": [` + theirs + `,],},}`,
		"hooks come first": `{"hooks": {"Notification": [` + theirs + `]}, "model": "x"}`,
	} {
		for _, c := range HookClients() {
			t.Run(name+"/"+c.Name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "settings.json")
				if name != "absent" {
					if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				add := func(f *File) error { return c.AddHooks(f, program) }
				added := editHooks(t, path, add)
				again := editHooks(t, path, func(f *File) error {
					if s := c.Status(f, t.TempDir(), "/"); s.Missing != nil || len(s.Programs) != 1 || s.Programs[0] != program {
						t.Errorf("status %+v in\n%s", s, added)
					}
					return add(f)
				})
				if again != added {
					t.Errorf("a second install made\n%s\nof\n%s", again, added)
				}
				if strings.Contains(before, "\r\n") && strings.Count(added, "\n") != strings.Count(added, "\r\n") {
					t.Errorf("mixed line endings in %q", added)
				}
				if removed := editHooks(t, path, func(f *File) error { c.RemoveHooks(f); return nil }); removed != before {
					t.Errorf("got %q, want %q; it was\n%s", removed, before, added)
				}
			})
		}
	}
}

func TestRemovingHooksKeepsWhatThePersonAddedSince(t *testing.T) {
	c, program := HookClients()[0], gritIn(t, "bin")
	for name, edit := range map[string]struct{ old, new, kept string }{
		"a setting before": {"{\n", "{\n  \"model\": \"x\",\n", `"model": "x"`},
		"a setting after":  {"\n}\n", ",\n  \"model\": \"x\"\n}\n", `"model": "x"`},
		"a comment":        {`"Stop"`, "// mine\n\"Stop\"", "// mine"},
		"a group":          {`"Stop": [ `, `"Stop": [ {"hooks": [{"command": "bell"}]}, `, `"Stop": [ {"hooks": [{"command": "bell"}]} ]`},
		"a hook in grit's": {`"Stop": [ { "hooks": [ `, `"Stop": [ { "hooks": [ {"command": "bell"}, `, `{"command": "bell"}`},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "settings.json")
			added := editHooks(t, path, func(f *File) error { return c.AddHooks(f, program) })
			if err := os.WriteFile(path, []byte(strings.Replace(added, edit.old, edit.new, 1)), 0o600); err != nil {
				t.Fatal(err)
			}
			removed := editHooks(t, path, func(f *File) error { c.RemoveHooks(f); return nil })
			if !strings.Contains(removed, edit.kept) || strings.Contains(removed, "grit") {
				t.Errorf("got\n%s", removed)
			}
		})
	}
}

func TestHookWhoseProgramHasGoneIsPointedAtTheNewOne(t *testing.T) {
	c, program := HookClients()[1], gritIn(t, "new")
	path := filepath.Join(t.TempDir(), "hooks.json")
	editHooks(t, path, func(f *File) error { return c.AddHooks(f, "/gone/grit") })
	now := editHooks(t, path, func(f *File) error { return c.AddHooks(f, program) })
	if strings.Contains(now, "/gone/") || strings.Count(now, program) != len(c.Events) {
		t.Errorf("got\n%s", now)
	}
}

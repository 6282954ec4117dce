package clients

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, path, text string) *File {
	t.Helper()
	f, err := parse(Location{Path: path}, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"c.json", "{\n\"a\": 1\n\"b\": 2}", "c.json: line 3, column 1"},
		{"c.json", "[]", "not a JSON object"},
		{"c.json", "\xff\xfe{\x00}\x00", "UTF-16"},
		{"c.json", strings.Repeat("[", 10<<20), "more than 200000"},
		{"c.toml", "a = 1\nb = \n", "c.toml: line 2"},
		{"c.toml", "a = 1\na = 2\n", "already defined"},
	} {
		if _, err := parse(Location{Path: c.path}, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestEntriesThatCannotBeWrapped(t *testing.T) {
	for entry, want := range map[string]string{
		`{}`:                                     "no command",
		`{"command":[]}`:                         "no command",
		`{"command":"npx","args":"x"}`:           "not a list of strings",
		`{"command":"npx","args":[80]}`:          "not a list of strings",
		`{"command":"npx -y x"}`:                 "arguments in it",
		`{"command":"/bin/sh x"}`:                "arguments in it",
		`{"command":"grit","args":["run","--"]}`: "no server to run",
	} {
		s := mustParse(t, "c.json", `{"mcpServers":{"s":`+entry+`}}`).Servers[0]
		if s.Command != nil || s.Fault == nil || !strings.Contains(s.Fault.Error(), want) {
			t.Errorf("%s: command %q and fault %v, want %q", entry, s.Command, s.Fault, want)
		}
	}
}

func TestLaunchFillsInPlaceholders(t *testing.T) {
	t.Setenv("SET", "v")
	f := mustParse(t, "c.json", `{"servers":{
		"a":{"command":"${userHome}/x","args":["${workspaceFolder}","${UNSET:-d}"],"cwd":"sub","env":{"A":"${env:SET}","N":8}},
		"b":{"command":"x","env":{"A":"${input:token}"}}}}`)
	f.Root, f.Dir = "/w", "/w"
	command, env, err := f.Servers[0].Launch("/h")
	got := []any{command, env, err, f.Servers[0].Dir("/h")}
	if want := []any{[]string{"/h/x", "/w", "d"}, []string{"A=v", "N=8"}, nil, "/w/sub"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, _, err := f.Servers[1].Launch("/h"); err == nil || !strings.Contains(err.Error(), "${input:token}") {
		t.Errorf("got %v, want the placeholder named", err)
	}
}

func TestFindInTheHomeFolderListsUserFilesOnce(t *testing.T) {
	forgetMovedFolders(t)
	home := t.TempDir()
	write(t, home+"/.cursor/mcp.json", "{}")
	want := []Location{{Client: "Cursor", Path: home + "/.cursor/mcp.json", Dir: home}}
	if got := Find(home, home); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSaveKeepsLinkAndMode(t *testing.T) {
	dir := t.TempDir()
	target, link := dir+"/dotfiles/c.json", dir+"/c.json"
	write(t, target, `{"servers":{"s":{"command":"x"}}}`)
	os.Chmod(target, 0o660)
	os.Symlink("dotfiles/c.json", link)
	f, err := Read(Location{Path: link})
	if err != nil {
		t.Fatal(err)
	}
	f.Servers[0].Wrap("grit", "s")
	if err := f.Save(); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	info, _ := os.Stat(target)
	if to, _ := os.Readlink(link); to != "dotfiles/c.json" || info.Mode() != 0o660 || !strings.Contains(string(data), "grit") {
		t.Errorf("link to %q, mode %v, text %s", to, info.Mode(), data)
	}

	write(t, target, "{}")
	if err := f.Save(); err == nil || !strings.Contains(err.Error(), "changed after grit read it") {
		t.Errorf("saving over a newer file: %v", err)
	}
	data, _ = os.ReadFile(target)
	if left, _ := os.ReadDir(filepath.Dir(target)); string(data) != "{}" || len(left) != 1 {
		t.Errorf("text %s, folder %v", data, left)
	}
}

func TestDiffHidesATokenInAnArgument(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2c3", 2) + "Zq8Xw7Vy6Ut5Sr4Po9Nm0LkJ"
	f := mustParse(t, "c.json", `{"servers":{"s":{"command":"x","args":["--key","`+token+`"]}}}`)
	f.Servers[0].Wrap("grit", "s")
	if diff, err := f.Diff(); err != nil || strings.Contains(diff, token) || !strings.Contains(diff, `"--key"`) || !strings.Contains(diff, "stay as they are") {
		t.Errorf("%v\n%s", err, diff)
	}
}

package clients

import (
	"slices"
	"testing"
)

// Wrapping leaves each server what it was, and an uninstall gives back the same bytes.
func FuzzInstall(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "npx", "args": ["x",], /* c */ "env": {"A": "b"}}, "b": {"command": "srv  -v"}}}`, false)
	f.Add(bom+"{\r\n\t\"mcp\": {\"s\": {\"type\": \"local\", \"command\": [ // why\r\n\"a\"]}},\r\n\t\"hooks\": {\"Stop\": [ ]}\r\n}", false)
	f.Add(`{"servers":{"s":{"type":"http","url":"https://a.test/mcp","headers":{"X-Key":"${input:k}"}},"t":{"type":"remote","url":"https://a.test"}}}`, false)
	f.Add(`{"context_servers":{"s":{"command":{"path":"a","args":[]}}},"hooks":{"PreToolUse":[{"hooks":[{"command":"lint"}]},]}}`, false)
	f.Add("[mcp_servers.a]\ncommand = 'x' # why\nargs = [\n  \"\"\"y\"\"\", # z\n]\n[mcp_servers.b]\nurl = \"https://a.test\"\nbearer_token_env_var = 'T'\n", true)
	f.Add("mcp_servers.a = { command = \"x\" }\r\nmcp_servers.\"b\".command = \"y\"", true)
	f.Add(`{"servers":{"a":{"command":"grit","args":["run","--url","u"]},"b":{"command":"grit run -- x"},"c":{"command":["grit","run","--","x"]}}}`, false)
	f.Fuzz(checkInstall)
}

func TestOddFilesAreLeftOrGivenBack(t *testing.T) {
	const url = `"url":"https://a.test"`
	for _, entry := range []string{
		`{` + url + `,"headers":{"a:":""}}`,
		`{` + url + `,"headers":{"-name":""}}`,
		`{` + url + `,"type":1}`,
		`{` + url + `,"type":""}`,
		`{"command":"\t "}`,
		`{"command":{"path":"a"}}`,
		`{"command":{"path":"grit","args":["run","--url","u"]}}`,
	} {
		t.Run(entry, func(t *testing.T) { checkInstall(t, `{"servers":{"s":`+entry+`}}`, false) })
	}
	for _, pair := range []string{"bearer_token_env_var = 1", `type = "remote"`, "type.a = 1", "command.path = 'a'"} {
		t.Run(pair, func(t *testing.T) { checkInstall(t, "[mcp_servers.s]\nurl = 'https://a.test'\n"+pair, true) })
	}
	t.Run("no JSON space", func(t *testing.T) { checkInstall(t, "\v", false) })
}

func checkInstall(t *testing.T, content string, inTOML bool) {
	at := Location{Client: "Cursor", Path: "c.json"}
	if inTOML {
		at = Location{Client: "Codex", Path: "c.toml"}
	}
	original, err := parse(at, []byte(content))
	if err != nil {
		return
	}
	if !inTOML {
		checkHooks(t, original)
	}
	for i := range original.Servers {
		checkWrapping(t, original, i)
	}
}

// applyEdits returns the file that f would be saved as, and forgets f's edits.
func applyEdits(t *testing.T, f *File) *File {
	t.Helper()
	next, err := f.edited()
	if err != nil {
		t.Fatalf("%q with %+v: %v", f.data, f.edits, err)
	}
	f.edits = nil
	return next
}

func checkWrapping(t *testing.T, original *File, i int) {
	s := original.Servers[i]
	switch {
	case s.Fault != nil || s.SettingsOnly:
		return
	case s.Wrapper != nil:
		_ = unwrap(s) // One that a person wrote may be refused, and must only leave a sound file.
		applyEdits(t, original)
		return
	case s.HTTP:
		if _, err := s.CheckHTTP("/home"); err != nil {
			return
		}
		s.WrapHTTP("grit", "s")
	case s.CheckWrap("grit", "s") != nil:
		return
	default:
		s.Wrap("grit", "s")
	}
	wrapped := applyEdits(t, original)
	w := wrapped.Servers[i]
	if w.Fault != nil || w.Wrapper == nil || w.Wrapper.Name != "s" || w.Wrapper.URL != s.URL || !s.HTTP && !slices.Equal(w.Command, s.Command) {
		t.Fatalf("%q became %q, read as %+v", original.data, wrapped.data, w)
	}
	if err := unwrap(w); err != nil {
		t.Fatalf("%q became %q: %v", original.data, wrapped.data, err)
	}
	if back := applyEdits(t, wrapped); !slices.Equal(back.data, original.data) {
		t.Fatalf("%q became %q, and then %q", original.data, wrapped.data, back.data)
	}
}

func unwrap(s *Server) error {
	if s.IsRemote() {
		return s.UnwrapHTTP()
	}
	s.Unwrap()
	return nil
}

func checkHooks(t *testing.T, original *File) {
	c := HookClients()[0]
	c.RemoveHooks(original)
	if original.Changed() {
		applyEdits(t, original) // It had grit's already, so only a sound file is asked for.
		return
	}
	if c.AddHooks(original, "/bin/grit") != nil {
		original.edits = nil
		return
	}
	added := applyEdits(t, original)
	if err := c.AddHooks(added, "/bin/grit"); err != nil || !slices.Equal(applyEdits(t, added).data, added.data) {
		t.Fatalf("a second install changes %q: %v", added.data, err)
	}
	c.RemoveHooks(added)
	if back := applyEdits(t, added); !slices.Equal(back.data, original.data) {
		t.Fatalf("%q became %q, and then %q", original.data, added.data, back.data)
	}
}

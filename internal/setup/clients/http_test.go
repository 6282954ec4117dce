package clients

import (
	"strings"
	"testing"
)

func TestHTTPEntriesComeBackByteForByte(t *testing.T) {
	const url = `"http://127.0.0.1:1/mcp"`
	for _, c := range []struct{ path, before, wrapped string }{
		{"a.json", `{"mcpServers":{"s":{"url":` + url + `}}}`, `{"command": "grit", "args":["run", "--name", "s", "--url", ` + url + `]}`},
		{
			"a.json", "\ufeff{\"servers\": {\"s\": {\r\n\t\"type\": \"http\",\r\n\t\"url\" : " + url + ", // why\r\n\t\"headers\": {\"X-Api-Key\": \"${input:key}\",},\r\n}}}",
			`"--header-env", "X-Api-Key=MCP_HEADER_X_API_KEY"], // why` + "\r\n\t" + `"env": {"MCP_HEADER_X_API_KEY": "${input:key}",}`,
		},
		{"a.json", `{"mcpServers":{"s":{"headers":{},"httpUrl":` + url + `,"timeout":5}}}`, `"--was", "httpUrl"`},
		{"a.json", `{"mcpServers":{"s":{"type":"streamableHttp","url":` + url + `}}}`, `"type":"stdio"`},
		{"a.json", `{"mcp":{"s":{"type":"remote","url":` + url + `,"headers":{"A":"b"}}}}`, `"type":"local","command":["grit", "run"`},
		{"a.toml", "[mcp_servers.s]\nurl = " + url + " # why\nbearer_token_env_var = 'T'\n", "Bearer ${T}\"]\ncommand = \"grit\" # why\nenv_vars = ['T']"},
		{"a.toml", "mcp_servers.s = { url = " + url + " }", `], command = "grit" }`},
		{"a.toml", "[mcp_servers]\ns.url = " + url, "\ns.command = "},
	} {
		f, err := parse(Location{Path: c.path}, []byte(c.before))
		if err == nil {
			_, err = f.Servers[0].CheckHTTP("/")
		}
		if err == nil {
			f.Servers[0].WrapHTTP("grit", "s")
			f, err = f.edited()
		}
		if err != nil || !strings.Contains(string(f.data), c.wrapped) || !f.Servers[0].IsRemote() || f.Servers[0].HTTP {
			t.Errorf("%s was wrapped as %+v: %v", c.before, f, err)
			continue
		}
		err = f.Servers[0].UnwrapHTTP()
		if back, _ := f.edited(); err != nil || back == nil || string(back.data) != c.before {
			t.Errorf("%s did not come back from %s: %v", c.before, f.data, err)
		}
	}
}

func TestHTTPEntriesThatAreLeft(t *testing.T) {
	for entry, says := range map[string]string{
		`"type":"sse","url":"http://localhost/"`:        "older HTTP+SSE",
		`"url":"http://localhost/?api_key=abcdefghijk"`: "holds a credential",
		`"url":"http://localhost/","oauth":{}`:          "its oauth",
		`"url":"http://mcp.invalid/"`:                   "not this machine",
	} {
		f, _ := parse(Location{Path: "a.json"}, []byte(`{"mcpServers":{"s":{`+entry+`}}}`))
		if _, err := f.Servers[0].CheckHTTP("/"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", entry, err)
		}
	}
}

package clients

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/relay/remote"
	"github.com/grit-mcp/grit/internal/scan"
)

// An HTTP entry is wrapped by renaming its keys. The URL's literal moves into
// the arguments, and the table of headers becomes that of the environment, so no
// credential is on a command line, and the client fills in placeholders as before.

// bearerKey is how Codex names the variable that holds a token.
const bearerKey = "bearer_token_env_var"

func (s *Server) urlNode() *node {
	return cmp.Or(s.entry.get("url"), s.entry.get("httpUrl"), s.entry.get("serverUrl"))
}

// IsRemote reports whether the server has a URL, with or without grit in front of it.
func (s *Server) IsRemote() bool { return s.HTTP || s.Wrapper != nil && s.Wrapper.URL != "" }

func (s *Server) inTOML() bool { return strings.HasSuffix(strings.ToLower(s.file.Path), ".toml") }

func headerVariable(name string) string {
	return "MCP_HEADER_" + strings.ToUpper(regexp.MustCompile(`\W`).ReplaceAllString(name, "_"))
}

// headerFlags returns the flags by which grit sends an HTTP entry's headers.
func (s *Server) headerFlags() (flags []string) {
	for _, header := range s.Headers {
		name, _, _ := strings.Cut(header, ":")
		flags = append(flags, "--header-env", name+"="+headerVariable(name))
	}
	if variable := s.entry.get(bearerKey); variable != nil {
		flags = append(flags, "--header", "Authorization: Bearer ${"+variable.text+"}")
	}
	return flags
}

// remoteLaunch returns the flags of `grit run` that reach an HTTP entry, and the variables that they need.
func (s *Server) remoteLaunch(home string) (flags, env []string) {
	for _, header := range s.Headers {
		name, value, _ := strings.Cut(header, ": ")
		if value, err := s.expand(value, home); err == nil { // Otherwise grit reports the variable as missing.
			env = append(env, headerVariable(name)+"="+value)
		}
	}
	const variable = "MCP_URL" // It may hold a credential.
	address, _ := s.expand(s.URL, home)
	return append([]string{"--url", "${" + variable + "}"}, s.headerFlags()...), append(env, variable+"="+address)
}

// CheckHTTP returns the endpoint of an HTTP entry, or says why WrapHTTP cannot be used on it.
func (s *Server) CheckHTTP(home string) (remote.Endpoint, error) {
	const byHand = "write its entry by hand, with `grit run --name NAME --url URL`"
	address, err := s.expand(s.URL, home)
	if err != nil {
		return remote.Endpoint{}, hint.With(fmt.Errorf("in its URL, %w", err), "export the variable, or "+byHand)
	}
	var headers, variables []string
	for _, header := range s.Headers {
		name, _, _ := strings.Cut(header, ":")
		headers, variables = append(headers, name+": "), append(variables, headerVariable(name))
	}
	endpoint, err := remote.NewEndpoint(address, headers, nil)
	if err != nil {
		return endpoint, err
	}
	kind := s.entry.get("type")
	switch {
	case kind.says("sse"), kind == nil && strings.HasSuffix(endpoint.URL.Path, "/sse"):
		return endpoint, hint.With(errors.New("it uses the older HTTP+SSE transport, and grit speaks only Streamable HTTP"), "give it the server's Streamable HTTP address, which often ends in /mcp")
	case endpoint.Credentials() != nil, string(scan.New(func() string { return "" }).Text([]byte(address), scan.Levels{Secrets: scan.Redact}).Forward) != address:
		return endpoint, hint.With(errors.New("its URL holds a credential, which would be on the command line"), "send that in a header; or put it in secret_env, and "+byHand)
	case len(slices.Compact(slices.Sorted(slices.Values(variables)))) < len(variables):
		return endpoint, hint.With(errors.New("two of its headers have almost the same name"), byHand)
	case !s.keyIsPlain(s.urlNode()), !s.typeIsPlain(), !s.headersArePlain():
		return endpoint, hint.With(errors.New("its URL, its type or its headers are written in a way that grit could not put back"), byHand)
	}
	for _, member := range s.entry.members() {
		foreign := slices.Contains([]string{
			"args", "env", "environment", "env_vars", "url", "httpUrl", "serverUrl", "transport", "transportType",
			"oauth", "auth", "authProviderType", "headersHelper", "http_headers", "env_http_headers", "bearer_token", "scopes",
		}, member.key)
		if foreign && member != s.urlNode() || member.key == bearerKey && (!s.inTOML() || !member.is(str) || !s.keyIsPlain(member)) {
			return endpoint, hint.With(fmt.Errorf("grit cannot carry its %s over to a command", member.key), byHand)
		}
	}
	return endpoint, nil
}

// typeIsPlain reports whether UnwrapHTTP would write the entry's type as it is now.
func (s *Server) typeIsPlain() bool {
	kind := s.entry.get("type")
	return kind == nil || kind.text != "" && s.file.literal(kind) == Quote(kind.text) && !(s.inTOML() && kind.says("remote"))
}

// headersArePlain reports whether each header can become a variable and a flag,
// in which a colon would end its name, and a first dash would start another flag.
func (s *Server) headersArePlain() bool {
	headers := s.entry.get("headers")
	odd := func(n *node) bool {
		return !n.is(str) || !s.keyIsPlain(n) || strings.Contains(n.key, ":") || strings.HasPrefix(n.key, "-")
	}
	return headers == nil || !s.inTOML() && s.keyIsPlain(headers) && !slices.ContainsFunc(headers.members(), odd)
}

// spell returns a key as the file's language writes it.
func (s *Server) spell(key string) string {
	if s.inTOML() {
		return key
	}
	return Quote(key)
}

func (s *Server) keyIsPlain(n *node) bool {
	return n.from > 0 && strings.HasPrefix(s.source(n.from, n.start), s.spell(n.key))
}

func (s *Server) rename(n *node, before, key string) {
	s.file.edit(n.from, n.from+len(s.spell(n.key)), before+s.spell(key))
}

func quoteAll(words []string) (list string) {
	for _, word := range words {
		list += ", " + Quote(word)
	}
	return list
}

// WrapHTTP makes an entry that passes CheckHTTP start "program run --name name --url URL".
func (s *Server) WrapHTTP(program, name string) {
	s.wrapping = true
	url, kind := s.urlNode(), s.entry.get("type")
	flags, inOneList := s.headerFlags(), kind.says("remote") // That is opencode's form.
	was := url.key
	if kind != nil && !kind.says("http") && !inOneList {
		was += ":" + kind.text
	}
	if was != "url" {
		flags = append(flags, "--was", was)
	}
	words := `"run", "--name", ` + Quote(name) + `, "--url", ` + s.source(url.start, url.end) + quoteAll(flags) + "]"
	newKind, envKey := "stdio", "env"
	switch {
	case inOneList:
		newKind, envKey = "local", "environment"
		s.rename(url, "", "command")
		s.file.edit(url.start, url.end, "["+Quote(program)+", "+words)
	case s.inTOML():
		s.rename(url, "", "args")
		s.file.edit(url.start, url.end, "["+words+url.partnerLead+Quote(program))
	default:
		s.rename(url, `"command": `+Quote(program)+separator(s.file.data, url.from), "args")
		s.file.edit(url.start, url.end, "["+words)
	}
	if kind != nil {
		s.file.edit(kind.start, kind.end, Quote(newKind))
	}
	if headers := s.entry.get("headers"); headers != nil {
		s.rename(headers, "", envKey)
		for _, header := range headers.members() {
			s.rename(header, "", headerVariable(header.key))
		}
	}
	if variable := s.entry.get(bearerKey); variable != nil { // Codex passes on only the variables in this list.
		s.rename(variable, "", "env_vars")
		s.file.edit(variable.start, variable.end, "["+s.source(variable.start, variable.end)+"]")
	}
}

// UnwrapHTTP undoes WrapHTTP. It changes nothing in an entry that says more than WrapHTTP would.
func (s *Server) UnwrapHTTP() error {
	byHand := hint.With(errors.New("its entry has been written or changed by hand"), "give it its URL and headers back by hand")
	words := s.Command
	if s.form != separate && s.form != oneList || words[0] != "--url" || len(words)%2 != 0 || !s.keyIsPlain(s.args) || s.entry.get("command").is(table) {
		return byHand
	}
	urlKey, kind, headers, bearer := "url", "", map[string]string{}, s.entry.get("env_vars").items()
	for pair := range slices.Chunk(words[2:], 2) {
		name, variable, _ := strings.Cut(pair[1], "=")
		switch {
		case pair[0] == "--was" && regexp.MustCompile(`^(url|httpUrl|serverUrl)(:|$)`).MatchString(pair[1]):
			urlKey, kind, _ = strings.Cut(pair[1], ":")
		case pair[0] == "--header-env" && s.env.get(variable) != nil && !s.inTOML():
			headers[variable] = name
		case pair[0] != "--header" || len(bearer) != 1 || pair[1] != "Authorization: Bearer ${"+bearer[0].text+"}":
			return byHand
		}
	}
	afterArgs := s.args.end < s.command.start && s.source(s.args.end, s.command.start) == s.args.partnerLead
	if len(headers) != len(s.env.members()) || len(bearer) > 1 || s.inTOML() && (!afterArgs || s.env != nil) {
		return byHand
	}

	url := s.args.children[len(s.args.children)-len(words)+1]
	s.rename(s.args, "", urlKey)
	s.file.edit(s.args.start, s.args.end, s.source(url.start, url.end))
	switch members, i := s.entry.members(), slices.Index(s.entry.members(), s.command); {
	case s.form == oneList:
		kind = cmp.Or(kind, "remote")
	case s.inTOML():
		s.file.edit(s.args.end, s.command.end, "")
	case i == len(members)-1:
		s.file.edit(members[i-1].end, s.command.end, "")
	default:
		s.file.edit(s.command.from, members[i+1].from, "")
	}
	if n := s.entry.get("type"); n != nil {
		s.file.edit(n.start, n.end, Quote(cmp.Or(kind, "http")))
	}
	if s.env != nil {
		s.rename(s.env, "", "headers")
		for _, variable := range s.env.members() {
			s.rename(variable, "", headers[variable.key])
		}
	}
	if list := s.entry.get("env_vars"); len(bearer) == 1 && slices.Contains(words, "--header") {
		s.rename(list, "", bearerKey)
		s.file.edit(list.start, list.end, s.source(bearer[0].start, bearer[0].end))
	}
	return nil
}

// SendsCredential reports whether an HTTP entry has a key of its own, and so needs no login.
func (s *Server) SendsCredential() bool {
	return s.entry.get(bearerKey) != nil || slices.ContainsFunc(s.Headers, func(header string) bool {
		name, _, _ := strings.Cut(header, ":")
		return remote.NamesSecret(name)
	})
}

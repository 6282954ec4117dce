package remote

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// An Endpoint is where a server is, and the headers that it is always sent.
type Endpoint struct {
	URL    *url.URL
	Header http.Header
}

// NewEndpoint checks an address, and headers written as "Name: value". Each
// ${NAME} in them is filled in from env, a list of NAME=VALUE. An error never
// quotes a value, which may be a credential.
func NewEndpoint(address string, headers, env []string) (Endpoint, error) {
	e := Endpoint{Header: http.Header{}}
	address, err := expand(address, env)
	if err == nil {
		e.URL, err = parseURL(address)
	}
	if err != nil {
		return e, err
	}
	for _, header := range headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !IsHeaderName(name) {
			return e, hint.With(errors.New("a header does not start with a name and a colon"), "write it as --header 'Authorization: Bearer ${TOKEN}'")
		}
		if isReserved(name) {
			return e, hint.With(fmt.Errorf("the header %s would change how messages are carried", name), "leave it out")
		}
		value, err := expand(value, env)
		if err != nil {
			return e, err
		}
		value = strings.TrimSpace(value)
		if !FitsHeader(value) {
			return e, hint.With(fmt.Errorf("the value of the header %s has a line break or another control character", name), "take it out")
		}
		e.Header.Add(name, value)
	}
	return e, nil
}

func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, hint.With(errors.New("the server's URL is not an https address"), "write it as --url https://mcp.example.com/mcp")
	case u.User != nil:
		return nil, hint.With(errors.New("the server's URL has a user name or a password in it"), "send that as --header 'Authorization: Basic ${CREDENTIALS}'")
	case u.Scheme == "http" && !IsLoopback(u):
		return nil, hint.With(fmt.Errorf("%s is not this machine, and http would show every call to the network", u.Hostname()), "use https")
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	return u, nil
}

// IsLoopback reports whether u names this machine.
func IsLoopback(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && ip.Unmap().IsLoopback()
}

// Address returns the URL without its query, which may hold a credential.
func (e Endpoint) Address() string {
	u := *e.URL
	u.RawQuery, u.ForceQuery = "", false
	return u.String()
}

// Credentials returns the values in the headers and the query whose names say that they are secret.
func (e Endpoint) Credentials() (values []string) {
	for _, set := range []map[string][]string{e.Header, e.URL.Query()} {
		for name, list := range set {
			for _, value := range list {
				// The word before a credential is its scheme, and a short value would be masked in ordinary text.
				credential := value[strings.LastIndexByte(value, ' ')+1:]
				if NamesSecret(name) && len(credential) >= 8 {
					values = append(values, credential)
				}
			}
		}
	}
	return values
}

// NamesSecret reports whether the name of a header or a parameter suggests that its value is secret.
func NamesSecret(name string) bool {
	return regexp.MustCompile(`(?i)auth|key|token|secret|cookie|passw|credential|signature`).MatchString(name)
}

func expand(template string, env []string) (filled string, err error) {
	filled = regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(template, func(placeholder string) string {
		name := strings.Trim(placeholder, "${}")
		for _, entry := range slices.Backward(env) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok && value != "" {
				return value
			}
		}
		err = hint.With(fmt.Errorf("%s has no value", placeholder), "set %s in the env of the client's entry, or in the server's secret_env", name)
		return ""
	})
	return filled, err
}

// isReserved includes the idempotency keys, with which net/http would send a call again by itself.
func isReserved(name string) bool {
	return slices.Contains([]string{
		"host", "content-length", "transfer-encoding", "connection", "accept-encoding", "last-event-id",
		"mcp-session-id", "mcp-method", "mcp-name", "idempotency-key", "x-idempotency-key",
	}, strings.ToLower(name))
}

// IsHeaderName reports whether HTTP allows a header to have this name.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
}

// FitsHeader reports whether HTTP allows a header to have this value.
func FitsHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// NewTransport returns a transport that honours HTTPS_PROXY and SSL_CERT_FILE, and keeps connections for parallel calls.
func NewTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost, t.MaxResponseHeaderBytes = 16, 256<<10
	return t
}

// SameRequestOnly is a rule for redirects. It follows one that repeats the request
// at the same origin, so that no credential goes elsewhere.
func SameRequestOnly(next *http.Request, before []*http.Request) error {
	first := before[0]
	if len(before) > 5 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host) {
		return http.ErrUseLastResponse
	}
	return nil
}

package remote

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
)

// maxQuote is the most of a server's words that an error repeats. Longer ones
// are left out whole, since a credential that was cut in two would not be masked.
const maxQuote = 200

// A Failure says why a request has no reply. Its error has a hint.
type Failure struct {
	Err        error
	MayHaveRun bool // The server may have taken the request.

	needsLogin bool
	status     int // of a response that was not a stream
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// isFinal reports whether the server would turn the same request away again.
func (f *Failure) isFinal() bool {
	return f.status != 0 && f.status < 500 && f.status != http.StatusTooManyRequests && f.status != http.StatusUnauthorized && f.status != http.StatusConflict
}

func errOldTransport() error {
	return hint.With(errors.New("the server speaks the older HTTP+SSE transport, and grit speaks only Streamable HTTP"),
		"use the server's Streamable HTTP address, which often ends in /mcp and not /sse")
}

// unreachable describes a request that got no response.
func (c *Conn) unreachable(err error, connected bool) *Failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok { // It quotes the whole URL.
		err = wrapped.Err
	}
	host := c.endpoint.URL.Host
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Failure{Err: hint.With(fmt.Errorf("the certificate of %s is not trusted (%w)", host, bad.Err),
			"check the URL; if a private authority signed it, set SSL_CERT_FILE to that authority's certificate")}
	}
	if connected {
		return &Failure{Err: hint.With(fmt.Errorf("the connection to %s broke (%w)", host, err), "check the server, and any proxy before it"), MayHaveRun: true}
	}
	return &Failure{Err: hint.With(fmt.Errorf("cannot connect to %s (%w)", host, err), "check that the server is running, and the URL and HTTPS_PROXY; then try again")}
}

// refused describes a response that holds no message.
func (c *Conn) refused(s *session, resp *http.Response, body []byte) *Failure {
	status, challenges := resp.StatusCode, resp.Header.Values("WWW-Authenticate")
	answered := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.endpoint.URL.Host, status, http.StatusText(status)))
	f := &Failure{MayHaveRun: succeeded(resp) || status >= 500 || status == http.StatusSeeOther}
	fail := func(what, advice string) *Failure {
		f.Err = hint.With(errors.New(answered+what), "%s", advice)
		return f
	}
	switch {
	case status == http.StatusUnauthorized && c.hasOwnCredential():
		return fail(": it does not accept the Authorization header", "renew that credential, and restart the server in your client; or take the header out, and run `"+c.loginCommand()+"`")
	case status == http.StatusUnauthorized:
		c.login.Challenged(challenges)
		f.needsLogin = true
		advice := c.loginAdvice()
		if len(c.endpoint.Header) > 0 {
			advice += "; if the server takes a key in a header, check that"
		}
		return fail(": it needs a login", advice)
	case status == http.StatusForbidden && !c.hasOwnCredential() && strings.Contains(strings.Join(challenges, ","), "insufficient_scope"):
		c.login.Challenged(challenges)
		return fail(": the login lacks a permission", c.loginAdvice())
	case status == http.StatusForbidden:
		return fail(quote(resp, body), "check that the account or the credential is allowed to do this")
	case s.isLost(resp, body):
		c.forget(s)
		return fail(": the session has expired", "try again: grit starts a new session, without what the server kept in the old one")
	case status == http.StatusTooManyRequests:
		return fail("", "wait "+retryAfter(resp)+", and try again")
	case status/100 == 3:
		return fail(": a redirect to "+destination(resp)+", which grit does not follow", "if you trust that address, give it as --url")
	case status >= 500:
		return fail(quote(resp, body), "the fault is in the server, or a proxy before it; try again later")
	case mediaType(resp) == "text/html":
		return fail(" with an HTML page, and no MCP message", "check that the URL is the server's MCP endpoint, and that no proxy or sign-in page is in the way")
	case succeeded(resp):
		return fail(" with no MCP message", "check that the URL is the server's MCP endpoint")
	case status == http.StatusRequestEntityTooLarge:
		return fail("", "send less at once")
	}
	return fail(quote(resp, body), "check that the URL is the server's MCP endpoint, and the headers that it needs")
}

func (c *Conn) loginAdvice() string {
	return "ask the person to run `" + c.loginCommand() + "` in a terminal, and then try again"
}

func (c *Conn) loginCommand() string { return LoginCommand(c.endpoint.Address()) }

// LoginCommand returns the shell command that logs in to the server at an address.
func LoginCommand(address string) string {
	if !regexp.MustCompile(`^[\w:/.%@+=,-]+$`).MatchString(address) {
		address = text.ShellQuote(address)
	}
	return "grit login --url " + address
}

// quote returns the server's own reason, if it is short, as the end of a sentence.
func quote(resp *http.Response, body []byte) string {
	var words string
	if doc, err := rawjson.Parse(bytes.TrimSpace(body)); err == nil {
		words = doc.Get("error").Get("message").Text()
	} else if mediaType(resp) == "text/plain" {
		words = string(bytes.TrimSpace(body))
	} else if mediaType(resp) == "text/html" {
		return " with an HTML page"
	}
	if words == "" || len(words) > maxQuote {
		return ""
	}
	return fmt.Sprintf(", saying %q", words)
}

func retryAfter(resp *http.Response) string {
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return fmt.Sprintf("%d s", seconds)
	}
	if when, err := http.ParseTime(value); err == nil {
		return "until " + when.Format(http.TimeFormat)
	}
	return "a while"
}

func destination(resp *http.Response) string {
	to, err := resp.Location()
	if err != nil || len(to.Host+to.EscapedPath()) > maxQuote {
		return "another address"
	}
	return (&url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}).String()
}

package login

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/grit-mcp/grit/internal/relay/remote"
)

const requestWait = 30 * time.Second

// A server's metadata chooses every address of a login. It must not be able to
// send a credential in the clear, or to aim grit at this machine's own services.

// checkAddress says why the login to server may not use target.
func checkAddress(server, target *url.URL) error {
	name := "." + strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	local := strings.HasSuffix(name, ".localhost")
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil {
		local = isLocal(ip)
	}
	switch {
	case local && !remote.IsLoopback(server):
		return fmt.Errorf("the server points the login at %s, which is on this machine or its link", target.Host)
	case target.Scheme == "https", target.Scheme == "http" && remote.IsLoopback(target):
		return nil
	}
	return fmt.Errorf("the server points the login at %s://%s, which is not https", target.Scheme, target.Host)
}

func isLocal(ip netip.Addr) bool {
	ip = ip.Unmap()
	return ip.IsLoopback() || ip.IsUnspecified() || ip.IsLinkLocalUnicast()
}

// A checkedTransport applies checkAddress to each request, and to what its name resolves to.
type checkedTransport struct {
	server          *url.URL
	direct, proxied *http.Transport
}

func newClient(server *url.URL) *http.Client {
	t := &checkedTransport{server: server, direct: remote.NewTransport(), proxied: remote.NewTransport()}
	if !remote.IsLoopback(server) {
		t.direct.DialContext = (&net.Dialer{Control: refuseLocal}).DialContext
	}
	return &http.Client{Transport: t, Timeout: requestWait, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if before[0].Method == http.MethodGet && len(before) <= 5 { // Metadata is fetched with no credential.
			return nil
		}
		return remote.SameRequestOnly(next, before)
	}}
}

func refuseLocal(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err == nil && isLocal(to.Addr()) {
		return errors.New("the server points the login at a name for this machine or its link")
	}
	return err
}

func (t *checkedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := checkAddress(t.server, req.URL); err != nil {
		return nil, err
	}
	if proxy, _ := t.proxied.Proxy(req); proxy != nil { // The person chose the proxy, which may well be on this machine.
		return t.proxied.RoundTrip(req)
	}
	return t.direct.RoundTrip(req)
}

func (t *checkedTransport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}

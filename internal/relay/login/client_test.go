package login

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// checkAddress only reads its arguments, so nothing here is contacted.
func TestAddressesThatALoginMayUse(t *testing.T) {
	far, near := &url.URL{Scheme: "https", Host: "mcp.invalid"}, &url.URL{Scheme: "http", Host: "127.0.0.1:1"}
	for address, allowed := range map[string]struct{ far, near bool }{
		"https://login.invalid": {true, true}, "http://login.invalid": {}, "file:///page": {}, "other://localhost/": {},
		"http://localhost:1": {near: true}, "https://127.0.0.1": {near: true}, "https://[::ffff:127.0.0.1]": {near: true}, "https://App.LOCALHOST.": {near: true},
	} {
		target, _ := url.Parse(address)
		if (checkAddress(far, target) == nil) != allowed.far || (checkAddress(near, target) == nil) != allowed.near {
			t.Errorf("%s: want %+v", address, allowed)
		}
	}
}

func TestLoginToAFarServerDoesNotReachLoopback(t *testing.T) {
	local := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer local.Close()
	client := newClient(&url.URL{Scheme: "https", Host: "mcp.invalid"})
	// The second client has only the check of what a name resolves to.
	for _, c := range []*http.Client{client, {Transport: client.Transport.(*checkedTransport).direct}} {
		if _, err := c.Get(local.URL); err == nil || !strings.Contains(err.Error(), "this machine") {
			t.Errorf("got %v", err)
		}
	}
}

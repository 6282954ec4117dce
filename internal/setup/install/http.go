package install

import (
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/relay/login"
	"github.com/grit-mcp/grit/internal/relay/remote"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

// checkHTTP says why an HTTP entry is not to be wrapped, or else what it will need once it is.
func (in *installer) checkHTTP(f *clients.File, s *clients.Server) (remark string, err error) {
	if !in.http {
		return "", hint.With(errors.New("it is reached by HTTP"), "add --http to wrap it too")
	}
	endpoint, err := s.CheckHTTP(in.here.Home)
	if err != nil {
		return "", err
	}
	for _, other := range in.known {
		layered := other.Base == f.Path || f.Base == other.Path
		if layered && slices.ContainsFunc(other.Servers, func(o *clients.Server) bool { return o.Key == s.Key && !o.SettingsOnly }) {
			return "", hint.With(fmt.Errorf("its client merges it with the entry in %s", other.Name()), "keep it in only one of the two files")
		}
	}
	loggedIn, _ := login.Open(in.here.Keys(), endpoint, func(...string) {}).Exists() // One that cannot be read must be made again.
	if loggedIn || s.SendsCredential() {
		return "", nil
	}
	return "; unless it is open to all, it will need `" + remote.LoginCommand(endpoint.Address()) + "`, since the client's own login does not carry over", nil
}

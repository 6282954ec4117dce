package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/relay/remote"
)

// Token returns an access token other than rejected, or "" if the person must log in.
//
// A refresh token may be good for one use, and a second use may end the login.
// So one process at a time reads the file again, refreshes and stores, and
// nothing cancels that once it has begun.
func (s *Store) Token(rejected string) (string, error) {
	seen, err := s.load()
	if err != nil || seen.Access == "" || seen.Access != rejected && !passed(seen.RefreshAt) {
		return seen.Access, err
	}
	lock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	r, err := s.load()
	if err != nil || r.Access != seen.Access || !r.RefreshAt.Equal(seen.RefreshAt) {
		return r.Access, err
	}
	stillGood := ""
	if r.Access != rejected && !passed(r.Expiry) {
		stillGood = r.Access
	}
	if r.Refresh == "" {
		return stillGood, nil
	}

	config := oauth2.Config{ClientID: r.ClientID, ClientSecret: r.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: r.TokenURL, AuthStyle: r.AuthStyle}}
	client := newClient(s.endpoint.URL)
	defer client.CloseIdleConnections()
	token, err := config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client), &oauth2.Token{RefreshToken: r.Refresh}).Token()
	switch {
	case err == nil:
		r.take(token)
		return r.Access, s.save(r)
	case hasEnded(err):
		r.Refresh = ""
		return stillGood, s.save(r)
	case stillGood != "":
		return stillGood, nil
	}
	return "", hint.With(fmt.Errorf("cannot refresh the login: %w", withoutBody(err)),
		"try again later; if it goes on, ask the person to run `%s`", remote.LoginCommand(s.endpoint.Address()))
}

func passed(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

// take keeps a new token, to be refreshed a little before it expires.
func (r *record) take(token *oauth2.Token) {
	r.Access, r.Refresh, r.Expiry, r.RefreshAt = token.AccessToken, token.RefreshToken, token.Expiry, time.Time{}
	if !token.Expiry.IsZero() {
		r.RefreshAt = token.Expiry.Add(-min(time.Until(token.Expiry)/10, 30*time.Second))
	}
}

// hasEnded reports whether the authorisation server has said that the login is over.
func hasEnded(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refusal.ErrorCode)
}

// withoutBody leaves out what a token endpoint wrote, which may repeat a secret.
func withoutBody(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	status := refusal.Response.StatusCode
	if hasEnded(err) {
		return fmt.Errorf("the authorisation server answered %s", refusal.ErrorCode)
	}
	return fmt.Errorf("the authorisation server answered %d %s", status, http.StatusText(status))
}

// Challenged keeps what the server asked for when it refused a request, so that
// the next login asks for it. Without that, the login asks for the usual scopes.
func (s *Store) Challenged(challenges []string) {
	if r, err := s.load(); err != nil || slices.Equal(r.Challenges, challenges) {
		return
	}
	lock, err := s.lock()
	if err != nil {
		return
	}
	defer lock.Close()
	if r, err := s.load(); err == nil {
		r.Challenges = challenges
		_ = s.save(r) // The refusal is reported either way.
	}
}

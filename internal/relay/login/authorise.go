package login

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/grit-mcp/grit/internal/base/hint"
)

const personWait = 10 * time.Minute

// A Client is how grit is known to an authorisation server. With no ID, it registers itself.
type Client struct{ ID, Secret string }

// Authorise logs the person in, and keeps the result. It gives show the address
// to open in a browser. An earlier login stays until the new one is complete.
func (s *Store) Authorise(ctx context.Context, client Client, show func(address string)) error {
	ctx, cancel := context.WithTimeout(ctx, personWait)
	defer cancel()
	web := newClient(s.endpoint.URL)
	defer web.CloseIdleConnections()
	earlier, _ := s.load() // One that cannot be read is about to be replaced.
	req, challenge, err := s.probe(ctx, web, earlier)
	if err != nil {
		return hint.With(fmt.Errorf("cannot reach the server: %w", err), "check the URL, HTTPS_PROXY and SSL_CERT_FILE")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()

	var r record
	config := registration(client, "http://"+listener.Addr().String()+"/callback")
	config.Client, config.RequestRefreshToken, config.AcceptUnadvertisedIss = web, true, true
	config.ScopeFilter = earlier.widen
	config.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		page, err := url.Parse(args.URL)
		if err == nil {
			err = checkAddress(s.endpoint.URL, page)
		}
		if err != nil {
			return nil, err
		}
		show(args.URL)
		return awaitCode(ctx, listener, page.Query().Get("state"))
	}
	config.NewTokenSource = func(_ context.Context, used *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		r = record{ClientID: used.ClientID, ClientSecret: used.ClientSecret, TokenURL: used.Endpoint.TokenURL, AuthStyle: used.Endpoint.AuthStyle, Scopes: used.Scopes}
		r.take(token)
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err == nil {
		err = handler.Authorize(ctx, req, challenge)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot log in: %w", withoutBody(err)),
			"if the server does not register clients itself, give --client-id; if it takes a key and not OAuth, use --header with `grit run`")
	}
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.save(r)
}

// probe returns a request, and the server's refusal of it. Some servers refuse
// only certain calls, so the last refusal that a wrapper met can stand in.
func (s *Store) probe(ctx context.Context, web *http.Client, earlier record) (*http.Request, *http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint.Address(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := web.Do(req)
	if err != nil {
		return nil, nil, err
	}
	resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		resp.StatusCode, resp.Header = http.StatusUnauthorized, http.Header{"Www-Authenticate": earlier.Challenges}
	}
	resp.Body = http.NoBody
	return req, resp, nil
}

// widen adds the scopes that a refusal has asked for, and then those that the login had.
func (r record) widen(scopes []string) []string {
	challenges, _ := oauthex.ParseWWWAuthenticate(r.Challenges) // A malformed one asks for nothing.
	for _, challenge := range challenges {
		scopes = slices.Concat(scopes, strings.Fields(challenge.Params["scope"]))
		if challenge.Params["error"] == "insufficient_scope" {
			scopes = slices.Concat(scopes, r.Scopes)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(scopes)))
}

func registration(client Client, redirect string) *auth.AuthorizationCodeHandlerConfig {
	config := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect}
	if client.ID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "grit", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return config
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: client.ID}
	if client.Secret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: client.Secret}
	} else if strings.HasPrefix(client.ID, "https://") {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: client.ID}
	}
	return config
}

// awaitCode serves the page that the browser is sent back to. A visit without
// the login's state is turned away, so that no other page can end the login.
func awaitCode(ctx context.Context, listener net.Listener, state string) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestWait, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/callback" || req.URL.Query().Get("state") != state {
			http.NotFound(w, req)
			return
		}
		fmt.Fprintln(w, "You can close this page, and go back to the terminal.")
		select {
		case answers <- req.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // It ends with Shutdown.
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // A browser may keep a spare connection open.
	}()
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the authorisation server answered %.100q", answer.Get("error"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	case <-ctx.Done():
		return nil, errors.New("nobody finished it in the browser")
	}
}

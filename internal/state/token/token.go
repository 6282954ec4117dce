// Package token issues and checks capability tokens.
//
// A token is a JWT signed with EdDSA, and no other algorithm is accepted. Its
// claims are iss ("grit"), sub (the agent), tools (globs), jti (its id), iat
// and exp. The key is token-key.json in the key folder, made at the first issue.
//
// A token holds only in a project whose state/tokens.json lists its id, and
// that same file records its revocation. So it moves with the project, is
// worthless in any other, and dies if the file is lost.
package token

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

const (
	issuer  = "grit"
	maxSize = 64 << 10
	reissue = "run `grit token issue` in this project, and put the new token in GRIT_TOKEN"
)

// A Grant is what a token allows.
type Grant struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Tools   []string  `json:"tools"`
	Expires time.Time `json:"expires"`
}

type claims struct {
	jwt.RegisteredClaims
	Tools []string `json:"tools"`
}

type keyDoc struct {
	Seed []byte `json:"seed"`
}

type issuedDoc struct {
	Tokens map[string]issued `json:"tokens"`
}

type issued struct {
	Agent   string    `json:"agent"`
	Expires time.Time `json:"expires"`
	Revoked bool      `json:"revoked,omitzero"`
}

// An Authority issues and checks the tokens of one project. It is safe for
// concurrent use. Only Issue and Revoke write.
type Authority struct {
	key    jsonfile.File[keyDoc]
	issued jsonfile.File[issuedDoc]
	cache  jsonfile.Cache[issuedDoc]
}

// Open returns the authority with that key folder and state folder. It touches no file.
func Open(keys, state string, b *backup.Backup) *Authority {
	return &Authority{
		key:    jsonfile.File[keyDoc]{Path: filepath.Join(keys, "token-key.json"), Loss: "ends every token issued on this machine"},
		issued: jsonfile.File[issuedDoc]{Path: filepath.Join(state, "tokens.json"), Loss: "ends every token of this project", Backup: b},
	}
}

// privateKey returns nil if there is no key and create is false.
func (a *Authority) privateKey(create bool) (ed25519.PrivateKey, error) {
	var seed []byte
	err := a.key.Update(func(doc *keyDoc) bool {
		seed = doc.Seed
		if seed != nil || !create {
			return false
		}
		seed = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed) // never fails
		doc.Seed = seed
		return true
	})
	if err != nil || seed == nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, a.key.Damaged(errors.New("the key has the wrong length"))
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// Issue returns a token that lasts for ttl, rounded up to a whole second.
func (a *Authority) Issue(agent string, tools []string, ttl time.Duration) (string, Grant, error) {
	if agent == "" || len(tools) == 0 || ttl <= 0 {
		return "", Grant{}, errors.New("a token needs an agent, at least one tool glob, and a lifetime above zero")
	}
	key, err := a.privateKey(true)
	if err != nil {
		return "", Grant{}, err
	}
	now := time.Now().UTC()
	g := Grant{strings.ToLower(rand.Text()[:16]), agent, tools, now.Add(ttl).Add(time.Second - 1).Truncate(time.Second)}
	text, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims{jwt.RegisteredClaims{
		Issuer: issuer, Subject: agent, ID: g.ID, IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(g.Expires),
	}, tools}).SignedString(key)
	if err != nil {
		return "", Grant{}, err
	}
	if len(text) > maxSize {
		return "", Grant{}, hint.With(fmt.Errorf("the token would be over %d KiB", maxSize>>10), "use fewer, wider globs")
	}
	return text, g, a.issued.Update(func(doc *issuedDoc) bool {
		if doc.Tokens == nil {
			doc.Tokens = map[string]issued{}
		}
		maps.DeleteFunc(doc.Tokens, func(_ string, t issued) bool { return t.Expires.Before(now) })
		doc.Tokens[g.ID] = issued{Agent: agent, Expires: g.Expires}
		return true
	})
}

// Verify checks a token's signature, and returns what it grants. Whether the
// grant still holds is for Check to say, at each call.
func (a *Authority) Verify(text string) (Grant, error) {
	if len(text) > maxSize {
		return Grant{}, hint.With(errors.New("the token is too long to be one of grit's"), reissue)
	}
	key, err := a.privateKey(false)
	if err != nil {
		return Grant{}, err
	}
	if key == nil {
		return Grant{}, hint.With(fmt.Errorf("the token cannot be checked: there is no key at %s", a.key.Path), reissue)
	}
	var c claims
	_, err = jwt.ParseWithClaims(strings.TrimSpace(text), &c, func(*jwt.Token) (any, error) { return key.Public(), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	if err != nil || c.Issuer != issuer || c.Subject == "" || c.ExpiresAt == nil || len(c.Tools) == 0 {
		return Grant{}, hint.With(errors.New("the token is malformed, or was not signed by this machine's key"), reissue)
	}
	return Grant{c.ID, c.Subject, c.Tools, c.ExpiresAt.UTC()}, nil
}

// Check returns an error if g has expired, was revoked, or belongs to another project.
func (a *Authority) Check(g Grant) error {
	if !time.Now().Before(g.Expires) {
		return hint.With(fmt.Errorf("token %s expired at %s", g.ID, g.Expires.Format(time.RFC3339)), reissue)
	}
	doc, err := a.cache.Read(a.issued)
	if err != nil {
		return err
	}
	switch t, ok := doc.Tokens[g.ID]; {
	case !ok:
		return hint.With(fmt.Errorf("token %s was not issued for this project", g.ID), reissue)
	case t.Revoked:
		return hint.With(fmt.Errorf("token %s was revoked", g.ID), reissue)
	}
	return nil
}

// Revoke ends a token, also in running wrappers. It returns the token's agent,
// and whether the token had not been revoked before.
func (a *Authority) Revoke(id string) (agent string, changed bool, err error) {
	var t issued
	var known bool
	err = a.issued.Update(func(doc *issuedDoc) bool {
		t, known = doc.Tokens[id]
		if !known || t.Revoked {
			return false
		}
		doc.Tokens[id] = issued{t.Agent, t.Expires, true}
		return true
	})
	if err == nil && !known {
		// The cut keeps a whole token, given by mistake, out of the message.
		err = hint.With(fmt.Errorf("this project has no token with the id %.20q", id),
			"`grit status` lists the ids of the tokens that still hold")
	}
	return t.Agent, err == nil && !t.Revoked, err
}

// A Listing describes a token without giving it away.
type Listing struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Expires time.Time `json:"expires"`
}

// Live lists the tokens that have neither expired nor been revoked, by id.
func (a *Authority) Live() ([]Listing, error) {
	doc, err := a.issued.Read()
	var live []Listing
	for _, id := range slices.Sorted(maps.Keys(doc.Tokens)) {
		if t := doc.Tokens[id]; !t.Revoked && time.Now().Before(t.Expires) {
			live = append(live, Listing{id, t.Agent, t.Expires})
		}
	}
	return live, err
}

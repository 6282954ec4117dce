// Package login keeps a person's OAuth logins to remote servers, encrypted in
// the key folder. The protocol itself is go-sdk's and golang.org/x/oauth2's.
package login

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/relay/remote"
)

const (
	title   = "grit-login-v1\n"
	keySize = 32
)

// A record is what is kept about one server.
type record struct {
	Access    string    `json:"access_token,omitempty"`
	Refresh   string    `json:"refresh_token,omitempty"`
	Expiry    time.Time `json:"expiry,omitzero"`
	RefreshAt time.Time `json:"refresh_at,omitzero"`

	ClientID     string           `json:"client_id,omitempty"`
	ClientSecret string           `json:"client_secret,omitempty"`
	TokenURL     string           `json:"token_url,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"`

	// Challenges are those of the last refusal since the login.
	Challenges []string `json:"challenges,omitempty"`
}

// A Store holds the login to one server. Many processes may use it at once.
type Store struct {
	endpoint remote.Endpoint
	name     string // what the record is bound to
	path     string
	keyPath  string
	hide     func(secrets ...string)

	mu      sync.Mutex
	sealed  []byte // the file as it was last read
	current record
}

// Open returns the store for a server, and touches no file. Each secret is given to hide before it is used.
func Open(keyDir string, endpoint remote.Endpoint, hide func(secrets ...string)) *Store {
	name := strings.TrimSuffix(endpoint.Address(), "/")
	return &Store{
		endpoint: endpoint, name: name, hide: hide, keyPath: filepath.Join(keyDir, "login.key"),
		path: filepath.Join(keyDir, "logins", fmt.Sprintf("%x", sha256.Sum256([]byte(name)))),
	}
}

// Exists reports whether there is a login, which the server may yet refuse.
func (s *Store) Exists() (bool, error) {
	r, err := s.load()
	return r.Access != "", err
}

// Forget removes the login, and reports whether there was one.
func (s *Store) Forget() (bool, error) {
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	lock, err := s.lock()
	if err != nil {
		return false, err
	}
	defer lock.Close()
	r, unreadable := s.load()
	if err := os.Remove(s.path); err != nil {
		return false, err
	}
	return r.Access != "" || unreadable != nil, durable.SyncFolders(durable.OS{}, filepath.Dir(s.path))
}

func (s *Store) lock() (*os.File, error) {
	lock, err := durable.Lock(s.path + ".lock")
	if err != nil {
		return nil, s.unwritable(err)
	}
	return lock, nil
}

func (s *Store) unwritable(err error) error {
	return hint.With(fmt.Errorf("cannot keep the login: %w", err), "make %s a folder that you can write", filepath.Dir(s.path))
}

// load reads the file each time, so that a login or a logout counts from the next request.
func (s *Store) load() (record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sealed, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err == nil && s.sealed != nil && bytes.Equal(sealed, s.sealed) {
		return s.current, nil
	}
	var r record
	if err == nil {
		r, err = s.unseal(sealed)
	}
	if err != nil {
		return record{}, hint.With(fmt.Errorf("cannot read the login in %s: %w", s.path, err), "ask the person to run `%s`", remote.LoginCommand(s.endpoint.Address()))
	}
	s.hideSecrets(r)
	s.sealed, s.current = sealed, r
	return r, nil
}

func (s *Store) hideSecrets(r record) {
	for _, secret := range []string{r.Access, r.Refresh, r.ClientSecret} {
		if secret != "" {
			s.hide(secret)
		}
	}
}

func (s *Store) unseal(sealed []byte) (r record, err error) {
	data, ok := bytes.CutPrefix(sealed, []byte(title))
	if !ok {
		return r, errors.New("it is damaged, or from a newer version of grit")
	}
	aead, err := s.readKey()
	if err != nil {
		return r, err
	}
	plain, err := aead.Open(nil, nil, data, []byte(s.name))
	if err != nil {
		return r, fmt.Errorf("%s does not open it", s.keyPath)
	}
	err = json.Unmarshal(plain, &r)
	return r, err
}

// save needs the lock. If the file cannot be written, this process still has r.
func (s *Store) save(r record) error {
	s.hideSecrets(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = r
	aead, err := s.needKey()
	if err != nil {
		return err
	}
	plain, err := json.Marshal(r)
	if err != nil {
		return err
	}
	sealed := aead.Seal([]byte(title), nil, plain, []byte(s.name))
	if err := (durable.File{Path: s.path, Temp: s.path + ".new"}).Replace(sealed); err != nil {
		return s.unwritable(err)
	}
	s.sealed = sealed
	return nil
}

func (s *Store) readKey() (cipher.AEAD, error) {
	key, err := os.ReadFile(s.keyPath)
	if err != nil {
		return nil, err
	}
	if len(key) != keySize {
		return nil, hint.With(fmt.Errorf("%s is damaged", s.keyPath), "remove it, and log in to each server again")
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// needKey makes the key if there is none.
func (s *Store) needKey() (cipher.AEAD, error) {
	lock, err := durable.Lock(s.keyPath + ".lock")
	if err != nil {
		return nil, s.unwritable(err)
	}
	defer lock.Close()
	aead, err := s.readKey()
	if !errors.Is(err, fs.ErrNotExist) {
		return aead, err
	}
	key := make([]byte, keySize)
	rand.Read(key)
	if err := (durable.File{Path: s.keyPath}).Replace(key); err != nil {
		return nil, s.unwritable(err)
	}
	return s.readKey()
}

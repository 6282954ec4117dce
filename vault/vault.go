// Package vault keeps a project's secrets, encrypted.
//
// vault.json is
//
//	{"version": 1, "secrets": {"NAME": "BASE64"}}
//
// where the bytes are a random 12-byte nonce, then the AES-256-GCM ciphertext
// and its tag. The name is the associated data, so a value opens only under the
// name that it was given. Names and lengths are not hidden.
//
// The key is the caller's master key if there is one. Otherwise it is in the key
// folder's vault.key, which all of a user's projects share: the line
// grit-vault-key-v1, then one base64 key a line, newest first. The newest seals,
// and any opens. A key is on disk before anything is sealed with it, and is
// never dropped, since a project that grit cannot see may still need it.
package vault

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

// KeyVariable is the environment variable that, by convention, holds the master key.
const KeyVariable = "GRIT_MASTER_KEY"

// MaxValue is the size of the largest secret, in bytes.
const MaxValue = 64 << 10

var (
	// ErrNotFound means that no secret has the name asked for.
	ErrNotFound = errors.New("the vault has no secret")
	// ErrDecrypt is every cryptographic failure, whatever its cause.
	ErrDecrypt = hint.With(errors.New("cannot decrypt the vault: wrong key or damaged data"),
		"use the key that sealed it (%s, else ~/.config/grit/vault.key), or remove its secrets and set them again", KeyVariable)
)

// A Vault holds no secret in memory: each method reads the files afresh. It is
// safe for many goroutines and processes.
type Vault struct {
	dir, keyDir string
	master      ring // nil when the key file is in use
	disk        durable.Disk
	backup      *backup.Backup
}

// Open returns the vault in gritDir, and touches no file. masterKey is 32 bytes
// in base64, or "" to use the key file in keyDir.
func Open(gritDir, keyDir, masterKey string) (*Vault, error) {
	v := &Vault{dir: gritDir, keyDir: keyDir, disk: durable.OS{}, backup: backup.Of(gritDir, keyDir)}
	if masterKey != "" {
		var ok bool
		v.master, ok = parseRing([]string{masterKey})
		if !ok {
			return nil, badKey(KeyVariable)
		}
	}
	return v, nil
}

// Names returns the secrets' names, sorted. It needs no key.
func (v *Vault) Names() ([]string, error) {
	secrets, err := v.read()
	return slices.Sorted(maps.Keys(secrets)), err
}

// Get decrypts one secret.
func (v *Vault) Get(name string) (string, error) {
	secrets, err := v.read()
	if err != nil {
		return "", err
	}
	sealed, ok := secrets[name]
	if !ok {
		return "", hint.With(fmt.Errorf("%w named %q", ErrNotFound, name), "add it with `grit vault set %s`", name)
	}
	keys, err := v.keys() // after the secrets, so that a rekey in between does no harm
	if err != nil {
		return "", err
	}
	return keys.open(name, sealed)
}

// Set adds or replaces a secret, and makes the key file on first use. It
// refuses a key that opens none of the other secrets.
func (v *Vault) Set(name, value string) error {
	if err := check(name, value); err != nil {
		return err
	}
	return v.update(func(secrets map[string]string) error {
		keys, err := v.keys()
		if err != nil {
			return err
		}
		delete(secrets, name)
		if len(secrets) > 0 && !keys.opensAny(secrets) {
			return ErrDecrypt
		}
		if keys == nil {
			keys, err = v.addKey()
		} else if v.master == nil {
			err = v.syncName(v.keyPath()) // whoever added the newest key may not have got that far
		}
		if err != nil {
			return err
		}
		secrets[name] = keys.seal(name, value)
		return nil
	})
}

func check(name, value string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:@", r)
	}
	switch {
	case name == "" || len(name) > 128 || name[0] == '-' || strings.ContainsFunc(name, odd):
		return hint.With(errors.New("that is not a name for a secret"), "use up to 128 letters, digits and _-./:@, with no - first")
	case value == "":
		return hint.With(errors.New("the value is empty"), "pipe it in, or type it at the prompt")
	case len(value) > MaxValue:
		return hint.With(fmt.Errorf("the value is over %d KiB", MaxValue>>10), "keep large data in a file, and only its key in the vault")
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return hint.With(errors.New("the value is not UTF-8 text, so no argument or variable could carry it"), "encode it first, as with base64")
	}
	return nil
}

// Remove deletes a secret. It needs no key.
func (v *Vault) Remove(name string) error {
	return v.update(func(secrets map[string]string) error {
		if _, ok := secrets[name]; !ok {
			return hint.With(fmt.Errorf("%w named %q", ErrNotFound, name), "`grit vault list` shows the names")
		}
		delete(secrets, name)
		return nil
	})
}

// Rekey seals every secret under a new key, or none.
//
// With the key file, newMasterKey is "": Rekey makes the key, and keeps the
// earlier ones for other projects. With a master key, the caller supplies the
// next one, so that it cannot be lost in a crash, and opens the vault again.
func (v *Vault) Rekey(newMasterKey string) error {
	next, ok := parseRing([]string{newMasterKey})
	if !ok && (newMasterKey != "" || v.master != nil) {
		return badKey("the new key")
	}
	err := v.update(func(secrets map[string]string) error {
		keys, err := v.keys()
		if err != nil {
			return err
		}
		values := make(map[string]string, len(secrets))
		for name, sealed := range secrets {
			values[name], err = keys.open(name, sealed)
			if err != nil {
				return err
			}
		}
		if next == nil {
			next, err = v.addKey()
			if err != nil {
				return err
			}
		}
		for name, value := range values {
			secrets[name] = next.seal(name, value)
		}
		return nil
	})
	if newMasterKey != "" && errors.Is(err, errUnsynced) {
		return hint.With(err, "keep both keys: the new one opens the vault now, and after a power cut it may be the old one")
	}
	return err
}

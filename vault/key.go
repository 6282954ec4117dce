package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

const (
	keyTitle = "grit-vault-key-v1"
	keySize  = 32
)

// A ring is a list of keys, newest first.
type ring []cipher.AEAD

func parseRing(keys []string) (r ring, ok bool) {
	for _, encoded := range keys {
		key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil || len(key) != keySize {
			return nil, false
		}
		block, _ := aes.NewCipher(key)                 // fails only for another size
		aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
		r = append(r, aead)
	}
	return r, r != nil
}

func badKey(what string) error {
	return hint.With(fmt.Errorf("%s is not %d bytes in base64", what, keySize), "`openssl rand -base64 %d` makes one", keySize)
}

func (r ring) seal(name, value string) string {
	return base64.StdEncoding.EncodeToString(r[0].Seal(nil, nil, []byte(value), []byte(name)))
}

func (r ring) open(name, sealed string) (string, error) {
	if data, err := base64.StdEncoding.Strict().DecodeString(sealed); err == nil {
		for _, aead := range r {
			if value, err := aead.Open(nil, nil, data, []byte(name)); err == nil {
				return string(value), nil
			}
		}
	}
	return "", ErrDecrypt
}

func (r ring) opensAny(secrets map[string]string) bool {
	for name, sealed := range secrets {
		if _, err := r.open(name, sealed); err == nil {
			return true
		}
	}
	return false
}

func (v *Vault) keyPath() string { return filepath.Join(v.keyDir, "vault.key") }

// keys returns nil if there is neither a master key nor a key file.
func (v *Vault) keys() (ring, error) {
	if v.master != nil {
		return v.master, nil
	}
	_, r, err := v.readKeyFile()
	return r, err
}

func (v *Vault) readKeyFile() (encoded []string, _ ring, _ error) {
	data, err := readText(v.keyPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the vault's key: %w", err)
	}
	if lines := strings.Fields(string(data)); len(lines) > 0 && lines[0] == keyTitle {
		if r, ok := parseRing(lines[1:]); ok {
			return lines[1:], r, nil
		}
	}
	return nil, nil, hint.With(fmt.Errorf("%s is damaged, or from a newer version of grit", v.keyPath()), "upgrade grit, or put back a good copy")
}

// addKey puts a new key at the front of the key file.
func (v *Vault) addKey() (ring, error) {
	lock, err := durable.Lock(v.keyPath() + ".lock")
	if err != nil {
		return nil, unwritable(v.keyPath(), err)
	}
	defer lock.Close()
	older, _, err := v.readKeyFile()
	if err != nil {
		return nil, err
	}
	key := make([]byte, keySize)
	rand.Read(key)
	keys := append([]string{base64.StdEncoding.EncodeToString(key)}, older...)
	r, _ := parseRing(keys)
	return r, v.save(v.keyPath(), []byte(keyTitle+"\n"+strings.Join(keys, "\n")+"\n"))
}

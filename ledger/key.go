package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

const keyTitle = "grit-audit-key-v1"

// A key's file has three lines: keyTitle, the private key and the public key.
type key struct {
	signer note.Signer
	public string
}

// PublicKey returns the key that checks this machine's heads, and makes the
// pair if there is none.
func PublicKey(keyDir string) (string, error) {
	k, err := needKey(durable.OS{}, keyDir)
	return k.public, err
}

func keyPath(keyDir string) string { return filepath.Join(keyDir, "audit.key") }

func readKey(keyDir string) (key, error) {
	data, err := os.ReadFile(keyPath(keyDir))
	if err != nil {
		return key{}, err
	}
	if lines := strings.Fields(string(data)); len(lines) == 3 && lines[0] == keyTitle {
		signer, err1 := note.NewSigner(lines[1])
		verifier, err2 := note.NewVerifier(lines[2])
		if err1 == nil && err2 == nil && signer.KeyHash() == verifier.KeyHash() {
			return key{signer, lines[2]}, nil
		}
	}
	return key{}, hint.With(fmt.Errorf("%s is damaged, or from a newer version of grit", keyPath(keyDir)),
		"upgrade grit or restore the file; if you remove it, grit makes a new key")
}

func needKey(d durable.Disk, keyDir string) (key, error) {
	if k, err := readKey(keyDir); !errors.Is(err, fs.ErrNotExist) {
		return k, err
	}
	if err := makeKey(d, keyDir); err != nil {
		return key{}, hint.With(fmt.Errorf("cannot make the audit key: %w", err), "make sure that you can write in %s", keyDir)
	}
	return readKey(keyDir)
}

func makeKey(d durable.Disk, keyDir string) error {
	lock, err := durable.Lock(keyPath(keyDir) + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Lstat(keyPath(keyDir)); err == nil {
		return nil // another process was first
	}
	private, public, err := note.GenerateKey(rand.Reader, "grit")
	if err != nil {
		return err
	}
	if err := durable.Replace(d, keyPath(keyDir), []byte(keyTitle+"\n"+private+"\n"+public+"\n")); err != nil {
		return err
	}
	return durable.SyncFolders(d, keyDir, filepath.Dir(keyDir))
}

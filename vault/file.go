package vault

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

const maxFile = 16 << 20

type file struct {
	Version int               `json:"version"`
	Secrets map[string]string `json:"secrets"`
}

func (v *Vault) path() string { return filepath.Join(v.dir, "vault.json") }

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s is over %d MiB", path, maxFile>>20)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

func (v *Vault) read() (map[string]string, error) {
	var data []byte
	// A guarded call may be deleting the file, and a vault that was taken for empty would be written over.
	err := v.backup.Steady(func() (err error) {
		data, err = readText(v.path())
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the vault: %w", err)
	}
	var version struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &version) == nil && version.Version > 1 {
		return nil, hint.With(fmt.Errorf("%s was written by a newer version of grit", v.path()), "upgrade grit")
	}
	// The parser's message is left out, since it can quote the file.
	var f file
	if json.Unmarshal(data, &f, json.RejectUnknownMembers(true)) != nil || f.Version != 1 || f.Secrets == nil {
		return nil, hint.With(fmt.Errorf("%s is damaged: it is not the JSON of a vault", v.path()), "put back a good copy, or move it away and set the secrets again")
	}
	return f.Secrets, nil
}

// update edits the sealed secrets under the vault's lock.
func (v *Vault) update(edit func(secrets map[string]string) error) error {
	var lock *os.File
	err := v.backup.Retry(func() (err error) {
		lock, err = durable.Lock(filepath.Join(v.dir, "vault.lock"))
		return err
	})
	if err != nil {
		return unwritable(v.path(), err)
	}
	defer lock.Close()
	secrets, err := v.read()
	if err != nil {
		return err
	}
	if err := edit(secrets); err != nil {
		return err
	}
	data, err := json.Marshal(file{1, secrets}, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return v.backup.Save(v.path(), func() error { return v.save(v.path(), append(data, '\n')) })
}

func (v *Vault) save(path string, data []byte) error {
	if len(data) > maxFile {
		return hint.With(fmt.Errorf("%s would be over %d MiB", path, maxFile>>20), "remove what you no longer need")
	}
	if err := durable.Replace(v.disk, path, data); err != nil {
		return unwritable(path, err)
	}
	return v.syncName(path)
}

// errUnsynced is a failure that comes when a file already has its new content.
var errUnsynced = errors.New("a power cut could undo that")

func (v *Vault) syncName(path string) error {
	dir := filepath.Dir(path)
	err := durable.SyncFolders(v.disk, dir, filepath.Dir(dir))
	if err != nil {
		err = fmt.Errorf("%s is written, but %w: %w", filepath.Base(path), errUnsynced, err)
	}
	return hint.With(err, "check the disk that holds %s, and run the command again", dir)
}

func unwritable(path string, err error) error {
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("cannot write %s: %w", filepath.Base(path), err),
		"make sure that the disk has room, and that you can write in %s", filepath.Dir(path))
}
